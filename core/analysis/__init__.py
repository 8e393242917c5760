"""The one path that every analysis takes: spec, independent cells, tidy tables."""

from core.analysis.cells import Analysis, Cell, Tables, joined
from core.analysis.options import Frozen
from core.analysis.pinning import TaskRef
from core.analysis.spec import EncodersSpec, Spec, TaskJob, TaskSample

__all__ = ["Analysis", "Cell", "EncodersSpec", "Frozen", "Spec", "Tables", "TaskJob", "TaskRef", "TaskSample", "joined"]
