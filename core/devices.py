"""Where models run. The choice is in the environment, so workers inherit it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from core.errors import InputError

if TYPE_CHECKING:
    import torch

DEVICE = "ENCODERSCOPE_DEVICE"


def checked_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", name := name.strip().lower()):
        raise InputError(f"There is no device '{name}'. Give auto, cpu, mps, cuda or a numbered one such as cuda:1.")
    return name


@contextmanager
def on_device(name: str | None) -> Iterator[None]:
    before = os.environ.get(DEVICE, "")
    os.environ[DEVICE] = checked_device(name) if name else before
    try:
        yield
    finally:
        os.environ[DEVICE] = before


def best_device() -> "torch.device":
    import torch

    counts = {"cuda": torch.cuda.device_count() * torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    present = [*(kind for kind, count in counts.items() if count), "cpu"]
    name = checked_device(os.environ.get(DEVICE) or "auto")
    device = torch.device(present[0] if name == "auto" else name)
    if (device.index or 0) >= counts.get(device.type, 1):
        raise InputError(f"torch finds no device {name} on this machine. Leave the device out, or give {present[0]}.")
    return device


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
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type != "cpu" or any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
