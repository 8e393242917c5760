"""Which layers of two models correspond, by the earth mover's distance."""

from core.emd.spec import FlowSpec
from core.emd.transport import solve_flow

__all__ = ["FlowSpec", "solve_flow"]
