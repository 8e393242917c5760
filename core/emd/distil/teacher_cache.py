"""The teacher's outputs on the rows that it teaches on: computed once, and reused by every epoch, method and seed.

Logits are always kept. States are kept for as many rows as fit the budget, and computed anew for the rest. Either
way they are rounded to bfloat16, so that the budget changes the time and not the result.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from core.emd.distil.states import StateReader, States
from core.errors import InputError
from core.progress import report
from core.storage import atomic, disk_bytes, fingerprint, workspace

BUDGET_VARIABLE = "ENCODERSCOPE_TEACHER_GB"
_USUAL_BUDGET_GB = 4
ROOM_FOR_STATES = 0.9
"""The rest of the budget is for the logits and the cuts."""


def budget_bytes() -> int:
    try:
        return int(max(0.0, float(os.environ.get(BUDGET_VARIABLE) or _USUAL_BUDGET_GB)) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f"{BUDGET_VARIABLE} is no number. Set it to the gigabytes of disk to use.") from None


def _root() -> Path:
    (root := workspace("cache") / "teachers").mkdir(exist_ok=True)
    return root


def stored_tensors(
    key: str, compute: Callable[[], dict[str, torch.Tensor]], device: torch.device
) -> dict[str, torch.Tensor]:
    """What is derived from a teacher, computed once for all trainings. A damaged file counts as absent."""
    path = _root() / key / "tensors.safetensors"
    with FileLock(_root() / f"{key}.lock"):
        with suppress(OSError, SafetensorError):
            return {name: each.to(device) for name, each in load_file(path).items()}
        tensors = {name: each.contiguous() for name, each in compute().items()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors))
    return tensors


class TeacherCache:
    def __init__(self, reader: StateReader, key: str, states_key: str | None) -> None:
        """`key` names the teacher and the rows. `states_key` names what the reader keeps, if states are needed."""
        self.reader, self.train, self.root = reader, reader.classifier.taught_rows(), _root()
        self.offsets: dict[int, int] = {}
        self.logits = np.zeros((len(reader.sizes), reader.classifier.model.config.num_labels), dtype=np.float32)
        logits = self.root / key / "logits.npy"
        with FileLock(self.root / f"{key}.lock"):
            if states_key:
                self._open_states(self.root / fingerprint([key, states_key, reader.pieces]), logits)
            if (stored := _stored(logits)) is None:
                with reader.classifier.training_precision():
                    stored = reader.classifier.outputs(self.train, "Asking the teacher")
                _store(logits, stored)
            self.logits[self.train] = stored

    def states(self, rows: np.ndarray) -> States:
        missing = np.array([row for row in rows if row not in self.offsets], dtype=int)
        fresh = dict(zip(missing, self._computed(missing)[1], strict=True)) if len(missing) else {}
        parts = [self._unpacked(fresh[row] if row in fresh else self._block(row), row) for row in rows]
        device = self.reader.classifier.model.device
        return States(
            torch.cat([part.hidden for part in parts], 1).to(device).float(),
            torch.cat([part.scores for part in parts], 1).to(device).float(),
            torch.cat([part.visible for part in parts]).to(device),
        )

    def _open_states(self, folder: Path, logits: Path) -> None:
        with torch.no_grad():
            hidden, scores, _ = self.reader.read(self.train[:1])[1]
        self.shapes = (len(hidden), hidden.shape[2]), (len(scores), scores.shape[2])
        sizes = self.reader.sizes.astype(np.int64)
        self.lengths = np.prod(self.shapes[0]) * sizes + (np.prod(self.shapes[1]) + 1) * sizes**2
        ends = np.cumsum(self.lengths[self.train])
        if (stored := _stored(folder / "states.npy")) is None:
            room = min(ROOM_FOR_STATES * budget_bytes(), shutil.disk_usage(self.root).free // 2)
            total = int(ends[2 * ends <= room].max(initial=0))
            _make_room(self.root, budget_bytes() - 2 * total)
            stored = self._write_states(folder / "states.npy", logits, ends, total) if total else np.zeros(0, np.int16)
        self.blocks = stored
        starts = ends - self.lengths[self.train]
        self.offsets = dict(zip(self.train[ends <= len(stored)].tolist(), starts.tolist(), strict=False))

    def _write_states(self, path: Path, logits_path: Path, ends: np.ndarray, total: int) -> np.ndarray:
        """Written by seeking, since a full disk under a memory map would kill the process without a word."""
        logits, batches = self.logits[self.train], self.reader.classifier.batches(self.train)
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<i2", "fortran_order": False, "shape": (total,)})
            header = file.tell()
            for number, places in enumerate(batches):
                report(number / len(batches), "Asking the teacher")
                logits[places], blocks = self._computed(self.train[places])
                for end, block in zip(ends[places], blocks, strict=True):
                    if end <= total:
                        file.seek(header + 2 * (end - len(block)))
                        file.write(block.view(torch.int16).numpy().tobytes())
        _store(logits_path, logits)
        return np.load(path, mmap_mode="r")

    @torch.no_grad()
    def _computed(self, rows: np.ndarray) -> tuple[np.ndarray, list[torch.Tensor]]:
        """The logits, and each row's states as one flat block."""
        logits, (hidden, scores, visible) = self.reader.read(rows)
        tokens, entries = self.reader.sizes[rows].tolist(), (self.reader.sizes[rows] ** 2).tolist()
        parts = zip(hidden.split(tokens, 1), scores.split(entries, 1), visible.split(entries), strict=True)
        return logits.cpu().numpy(), [torch.cat([each.bfloat16().flatten() for each in row]).cpu() for row in parts]

    def _block(self, row: int) -> torch.Tensor:
        start = self.offsets[row]
        return torch.from_numpy(np.array(self.blocks[start : start + self.lengths[row]])).view(torch.bfloat16)

    def _unpacked(self, block: torch.Tensor, row: int) -> States:
        ((depth, width), (layers, heads)), size = self.shapes, int(self.reader.sizes[row])
        hidden, scores, visible = block.split([depth * size * width, layers * size**2 * heads, size**2])
        return States(hidden.view(depth, size, width), scores.view(layers, size**2, heads), visible > 0)


def _stored(path: Path) -> np.ndarray | None:
    """A damaged file counts as absent."""
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, mmap_mode="r", allow_pickle=False)
    return None


def _store(path: Path, array: np.ndarray) -> None:
    with atomic(path) as scratch:
        np.save(scratch, array, allow_pickle=False)


def _make_room(root: Path, allowed: int) -> None:
    """The budget is for all teachers together, so the oldest states go, and then the oldest cuts."""
    for name in "states.npy", "tensors.safetensors":
        for file in sorted(root.glob(f"*/{name}"), key=lambda path: path.stat().st_mtime):
            if disk_bytes(root) > allowed:
                shutil.rmtree(file.parent, ignore_errors=True)
