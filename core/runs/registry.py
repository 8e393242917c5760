"""The analyses that can be run. A new one needs a line here."""

from importlib import import_module
from typing import Any

from core.access import pinned_only
from core.analysis import Analysis, Spec
from core.errors import InputError

_ANALYSES = {
    "density": ("core.density.analysis", "DENSITY"),
    "transfer": ("core.transfer.analysis", "TRANSFER"),
    "controls": ("core.controls.analysis", "CONTROLS"),
    "flow": ("core.emd.analysis", "FLOW"),
    "distil": ("core.emd.distil.analysis", "DISTIL"),
    "stories": ("core.stories.analysis", "STORIES"),
}


def analysis_named(name: object) -> Analysis:
    if not isinstance(name, str) or name not in _ANALYSES:
        raise InputError(f"The spec's 'analysis' is {name!r}. It must be one of {', '.join(_ANALYSES)}.")
    module, attribute = _ANALYSES[name]
    return getattr(import_module(module), attribute)


def parse_spec(document: dict[str, Any]) -> Spec:
    """From a spec as JSON holds it, or from a whole `--json` document that has one."""
    fields = document["spec"] if isinstance(document.get("spec"), dict) else document
    return analysis_named(fields.get("analysis")).spec(**fields)


def parse_pinned(document: dict[str, Any]) -> Spec:
    """A stored spec. Nothing that it names is read or downloaded, so it opens where its tasks and models are not."""
    with pinned_only():
        return parse_spec(document)
