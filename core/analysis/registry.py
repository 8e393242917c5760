"""The analyses. A line here gives one its command, its Python function, its page and its part of a report."""

from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from core.access import pinned_only
from core.analysis.cells import Analysis
from core.analysis.options import reading_stored
from core.analysis.spec import Spec
from core.errors import InputError


class Declared(NamedTuple):
    """Where an analysis is. It may be one module. Ours have three, so that --help imports the light one alone."""

    spec: str
    """`module:Class`"""
    cells: str = ""
    """The module with `ANALYSIS`."""
    figures: str = ""
    """The module with `FIGURES`, `first_line`, `headline` and `METHOD`, which core/figures/view.py describes."""


ANALYSES = {
    "density": Declared("core.density.spec:DensitySpec", "core.density.analysis", "core.figures.density"),
    "compare": Declared("core.compare.spec:CompareSpec", "core.compare.analysis", "core.figures.compare"),
    "transfer": Declared("core.transfer.spec:TransferSpec", "core.transfer.analysis", "core.figures.transfer"),
    "controls": Declared("core.controls.spec:ControlsSpec", "core.controls.analysis", "core.figures.controls"),
    "ablate": Declared("core.ablate.spec:AblateSpec", "core.ablate.analysis", "core.figures.ablate"),
    "flow": Declared("core.emd.spec:FlowSpec", "core.emd.analysis", "core.figures.flow"),
    "distil": Declared("core.emd.distil.spec:DistilSpec", "core.emd.distil.analysis", "core.figures.distil"),
    "stories": Declared("core.stories.spec:StoriesSpec", "core.stories.analysis", "core.figures.stories"),
}


def spec_named(name: Any) -> type[Spec]:
    if not isinstance(name, str) or name not in ANALYSES:
        raise InputError(f"The spec's 'analysis' is {name!r}. It must be one of {', '.join(ANALYSES)}.")
    return resolve_name(ANALYSES[name].spec)


def analysis_named(name: str) -> Analysis:
    return import_module(ANALYSES[name].cells or spec_named(name).__module__).ANALYSIS


def figures_named(name: str) -> ModuleType:
    return import_module(ANALYSES[name].figures or spec_named(name).__module__)


def parse_spec(document: dict[str, Any]) -> Spec:
    """From a spec as JSON holds it, or from a whole `--json` document that has one."""
    fields = document["spec"] if isinstance(document.get("spec"), dict) else document
    with reading_stored():
        return spec_named(fields.get("analysis"))(**fields)


def parse_pinned(document: dict[str, Any]) -> Spec:
    """A stored spec. Nothing that it names is read or downloaded, so it opens where its tasks and models are not."""
    with pinned_only():
        return parse_spec(document)
