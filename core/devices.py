"""Choose the device that models run on. The choice is held in the environment, so that workers inherit it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING

from core.errors import InputError

if TYPE_CHECKING:
    import torch

DEVICE = "ENCODERSCOPE_DEVICE"


def checked_device(name: str) -> str:
    """Return a device's name in lower case, and refuse a name that no device has."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name):
        raise InputError(f"There is no device '{name}'. Give auto, cpu, mps, cuda or a numbered one such as cuda:1.")
    return name


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    """Run a block on the named device. Without a name, the current choice stands."""
    before = os.environ.get(DEVICE, "")
    os.environ[DEVICE] = checked_device(name) if name else before
    try:
        yield
    finally:
        os.environ[DEVICE] = before


def _requested_device() -> str:
    return checked_device(os.environ.get(DEVICE) or "auto")


def best_device() -> "torch.device":
    """Return the device that the user asked for, or else the first that is present of CUDA, MPS and the CPU."""
    import torch

    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": 1 if torch.backends.mps.is_available() else 0,
        "cpu": 1,
    }
    best = next(kind for kind, count in counts.items() if count)
    name = _requested_device()
    device = torch.device(best if name == "auto" else name)
    if (device.index or 0) >= counts[device.type]:
        raise InputError(f"torch finds no device {name} on this machine. Leave the device out, or give {best}.")
    return device


@cache
def _torch_is_built_for_cpu() -> bool:
    return metadata.version("torch").endswith("+cpu")


def device_name() -> str:
    """Return the name of the device in use: "cpu", "mps", or a numbered GPU such as "cuda:0".

    It belongs in the key of whatever holds a measured time. Importing torch takes seconds, so it is avoided where the
    answer can only be the CPU.
    """
    requested = _requested_device()
    if requested == "cpu" or (requested == "auto" and _torch_is_built_for_cpu()):
        return "cpu"
    import torch

    device = best_device()
    if device.type == "cuda" and device.index is None:
        # Asking for the current GPU starts CUDA. Until it has started, the current one is the first.
        return f"cuda:{torch.cuda.current_device() if torch.cuda.is_initialized() else 0}"
    return str(device)


def synchronize(device: "torch.device") -> None:
    """Wait until `device` has done all the work that is queued on it, so that a clock can be read."""
    import torch

    if device.type != "cpu":
        torch.accelerator.synchronize(device)


@contextmanager
def seeded(seed: int | None = None) -> Iterator[None]:
    """Seed torch for a block, and afterwards restore the caller's generators, those of any GPU included.

    Without a seed, the block only leaves the generators as it found them.
    """
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    gpus = range(torch.accelerator.device_count() if accelerator else 0)
    with torch.random.fork_rng(devices=gpus, device_type=accelerator.type if accelerator else "cuda"):
        if seed is not None:
            torch.manual_seed(seed)
        yield


def has_bfloat16(device: "torch.device") -> bool:
    """Tell whether a device computes in bfloat16 in hardware. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type != "cpu" or any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
