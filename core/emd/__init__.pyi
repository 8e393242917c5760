from .distil.analysis import save_student
from .distil.spec import DistilSpec
from .flow.spec import FlowSpec
from .transport import solve_flow

__all__ = ["DistilSpec", "FlowSpec", "save_student", "solve_flow"]
