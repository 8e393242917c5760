"""Run specs, in this process or in a worker, and keep their results."""

from core.runs.execution import estimate_seconds
from core.runs.records import load_result
from core.runs.registry import parse_spec
from core.runs.results import Result
from core.runs.running import cancel, run, submit

__all__ = ["Result", "cancel", "estimate_seconds", "load_result", "parse_spec", "run", "submit"]
