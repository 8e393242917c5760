from contextlib import suppress

import streamlit as st

from core.controls.spec import Grid
from core.errors import InputError
from pages.components.form import Form
from pages.components.run_panel import analysis_page


def lay_out(form: Form) -> None:
    form.lay_out()
    with suppress(InputError):  # the Run button says what is wrong
        grid = Grid(**{name: form.options[name].parse(form.value(name)) for name in Grid.model_fields})
        drawn = f" of {grid.grid_size:,}" * (grid.size < grid.grid_size)
        st.caption(f"{grid.size:,}{drawn} probe{'s' * (grid.grid_size > 1)} on each layer, each beside its controls.")


analysis_page("controls", lay_out)
