"""Run specs, in this process, in a worker or on a cluster; keep their results; and pass them on."""

from core.analysis.registry import parse_spec
from core.runs.bundles import export_bundle, import_bundle, load_result
from core.runs.management import delete_run, rename_run
from core.runs.results import Result
from core.runs.runner import cancel, run, submit
from core.runs.stages import estimate_seconds

__all__ = [
    "Result",
    "cancel",
    "delete_run",
    "estimate_seconds",
    "export_bundle",
    "import_bundle",
    "load_result",
    "parse_spec",
    "rename_run",
    "run",
    "submit",
]
