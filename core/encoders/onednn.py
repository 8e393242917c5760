"""Run a model's linear layers through oneDNN: the same float32 arithmetic, in quicker kernels.

PyTorch sends float32 products to MKL, which leaves AVX-512 idle on AMD processors. Without AVX-512, MKL is quicker.
"""

from functools import cache
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D


@cache
def available() -> bool:
    """The operator is not part of PyTorch's public surface, so it is tried before it is trusted."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    inputs, weight = torch.linspace(-1, 1, 24).view(3, 8), torch.linspace(-2, 1, 32).view(4, 8)
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
        return torch.allclose(_linear(inputs, packed, None), inputs @ weight.T, atol=1e-5)
    except (AttributeError, RuntimeError):
        return False


def _linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def speed_up_inference(model: Any) -> None:
    """Change `model` in place, for good: it must stay on the CPU and cannot be trained afterwards."""
    if not available():
        return
    for module in model.modules():
        if type(module) is nn.Linear or type(module) is Conv1D:
            weight = module.weight.detach()
            weight = weight.T.contiguous() if type(module) is Conv1D else weight
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
            module.forward = lambda inputs, packed=packed, bias=module.bias: _linear(inputs, packed, bias)
