"""Save and restore an unfinished training as one safetensors file: weights, best weights, optimiser and notes."""

import errno
import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from core.storage import atomic

Weights = dict[str, torch.Tensor]


def copy_of_weights(module: torch.nn.Module) -> Weights:
    """Return a copy of all of a module's weights, on the CPU."""
    return _copied(module.state_dict())


def learned_weights(module: torch.nn.Module) -> Weights:
    """Return a copy of the weights that are not frozen. Frozen ones never change, and can be most of a module."""
    frozen = {name for name, each in module.named_parameters(remove_duplicate=False) if not each.requires_grad}
    return _copied({name: each for name, each in module.state_dict().items() if name not in frozen})


def _copied(weights: Weights) -> Weights:
    return {name: each.detach().to("cpu", copy=True).contiguous() for name, each in weights.items()}


def save_checkpoint(
    path: Path, module: torch.nn.Module, optimiser: torch.optim.Optimizer, best: Weights, notes: dict[str, Any]
) -> None:
    """Write a checkpoint atomically. `best` holds the best weights so far, and `notes` any values that JSON can."""
    tensors = {f"now/{name}": each for name, each in learned_weights(module).items()}
    tensors |= {f"best/{name}": each for name, each in best.items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": each.cpu().contiguous() for name, each in state.items()}
    with atomic(path) as scratch:
        try:
            save_file(tensors, scratch, {"notes": json.dumps(notes)})
        except SafetensorError as error:  # safetensors reports a full disk as this
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path.parent)) from error


def load_checkpoint(
    path: Path, module: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Weights, dict[str, Any]] | None:
    """Restore the module and the optimiser, and return the best weights and notes. A damaged file gives None."""
    parts: dict[str, Weights] = {"now": {}, "best": {}, "optimiser": {}}
    try:
        with safe_open(path, framework="pt") as stored:
            notes = json.loads(stored.metadata()["notes"])
            for key in stored.keys():  # noqa: SIM118
                part, _, name = key.partition("/")
                parts[part][name] = stored.get_tensor(key).clone()
    except (OSError, SafetensorError, ValueError, KeyError, TypeError):
        return None
    module.load_state_dict(parts["now"], strict=False)
    state: dict[int, Weights] = {}
    for key, tensor in parts["optimiser"].items():
        number, _, name = key.partition("/")
        state.setdefault(int(number), {})[name] = tensor
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return parts["best"], notes
