"""The analyses. A line here gives one its command, its Python function, its page and its part of a report."""

from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from core.access import pinned_only
from core.analysis.cells import Analysis
from core.analysis.spec import Spec
from core.errors import InputError
from core.migrations import stored_runs


class Declared(NamedTuple):
    """The modules of an analysis. They may be one module; ours are three, so that --help imports only the spec's."""

    spec: str
    """`module:Class`"""
    cells: str = ""
    """The module with `ANALYSIS`."""
    figures: str = ""
    """The module with `FIGURES`, `first_line`, `headline` and `METHOD`, which core/figures/view.py describes."""


ANALYSES = {
    "explore": Declared("core.explore.spec:ExploreSpec", "core.explore.analysis", "core.explore.tabs"),
    "density": Declared("core.density.spec:DensitySpec", "core.density.analysis", "core.density.tabs"),
    "compare": Declared("core.compare.spec:CompareSpec", "core.compare.analysis", "core.compare.tabs"),
    "transfer": Declared("core.transfer.spec:TransferSpec", "core.transfer.analysis", "core.transfer.tabs"),
    "controls": Declared("core.controls.spec:ControlsSpec", "core.controls.analysis", "core.controls.tabs"),
    "ablate": Declared("core.ablate.spec:AblateSpec", "core.ablate.analysis", "core.ablate.tabs"),
    "flow": Declared("core.emd.flow.spec:FlowSpec", "core.emd.flow.analysis", "core.emd.flow.tabs"),
    "distil": Declared("core.emd.distil.spec:DistilSpec", "core.emd.distil.analysis", "core.emd.distil.tabs"),
    "stories": Declared("core.stories.spec:StoriesSpec", "core.stories.analysis", "core.stories.tabs"),
}


def spec_named(name: Any) -> type[Spec]:
    """Return the spec class of the analysis with this name."""
    if not isinstance(name, str) or name not in ANALYSES:
        raise InputError(f"The spec's 'analysis' is {name!r}. It must be one of {', '.join(ANALYSES)}.")
    return resolve_name(ANALYSES[name].spec)


def analysis_named(name: str) -> Analysis:
    """Return how the analysis with this name is computed."""
    return import_module(ANALYSES[name].cells or spec_named(name).__module__).ANALYSIS


def figures_named(name: str) -> ModuleType:
    """Return the module with the finding and the tabs of the analysis with this name."""
    return import_module(ANALYSES[name].figures or spec_named(name).__module__)


def parse_spec(document: dict[str, Any]) -> Spec:
    """Read a spec from JSON's form of it, or from a whole `--json` document that has one.

    Args:
        document: The parsed JSON. Options that a spec written by hand leaves out get today's defaults.
    """
    fields = document["spec"] if isinstance(document.get("spec"), dict) else document
    kind = spec_named(fields.get("analysis"))
    return kind(**_migrated(fields) if stored_runs.was_stored_by_format_1(fields) else fields)


def parse_pinned(fields: dict[str, Any]) -> Spec:
    """Read a stored spec. Nothing that it names is read or downloaded, so it opens without its tasks and models."""
    with pinned_only():
        return spec_named(fields.get("analysis"))(**_migrated(fields))


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        return stored_runs.spec(fields)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"The spec lacks a part, or has one of the wrong type ({error}). Export it again.") from error
