from contextlib import suppress

import streamlit as st

from core.controls.spec import Grid
from core.errors import InputError
from pages.components.form import Form
from pages.components.run_panel import analysis_page


def lay_out(form: Form) -> None:
    """Draw the form, and under it the number of probes that the grid holds."""
    form.lay_out()
    with suppress(InputError):  # the Run button says what is wrong
        grid = Grid(**{name: form.options[name].parse(form.value(name)) for name in Grid.model_fields})
        count = f"{grid.size:,} of {grid.grid_size:,}" if grid.size < grid.grid_size else f"{grid.size:,}"
        noun = "probes" if grid.grid_size > 1 else "probe"
        st.caption(f"{count} {noun} on each layer, each beside its controls.")


analysis_page("controls", lay_out)
