"""Which layers of two models correspond, by the earth mover's distance, and a smaller model trained by that."""

from core.emd.distil.analysis import save_student
from core.emd.distil.spec import DistilSpec
from core.emd.spec import FlowSpec
from core.emd.transport import solve_flow

__all__ = ["DistilSpec", "FlowSpec", "save_student", "solve_flow"]
