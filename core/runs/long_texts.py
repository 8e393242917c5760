"""The warning that an encoder read only the start of some texts."""

from contextlib import suppress

from core.analysis import Cell, Tables, TaskJob
from core.encoders.encode import share_cut_by
from core.encoders.truncation import warn_of_truncation
from core.errors import InputError
from core.runs.cell_store import cell_folder, finish
from core.warnings import WarningRecord

_SAMPLED_TEXTS = 2000
_SPECIAL_TOKENS = 4


def warnings_of_long_texts(job: TaskJob) -> list[WarningRecord]:
    """Return the warning that a job's encoder truncates some of its texts, if it does.

    The answer is stored as a cell is, so a run that encodes nothing loads no tokenizer.
    """
    if not _possibly_truncated(job)[0]:
        return []
    cell = Cell(job.label, _check_lengths, (job.at_layer(0),), name="long_texts")
    with suppress(InputError):  # the job's own cell has said what is wrong
        return finish(cell.compute, cell.arguments, cell_folder(cell), None)[1]
    return []


def _possibly_truncated(job: TaskJob) -> tuple[list[str], int]:
    """Return the texts that might be truncated, since a token has at least a byte, and the number of all texts."""
    encoder = job.encoder
    if encoder.family not in ("model", "untrained", "static") or not encoder.max_length or job.load().kind == "word":
        # Words are read in windows, so none is lost.
        return [], 0
    texts = list(dict.fromkeys(job.load().rows.filter(["text", "text_b"]).to_numpy().ravel()))
    room = encoder.max_length - _SPECIAL_TOKENS - len(encoder.prefix.encode())
    return [text for text in texts if len(text.encode(errors="replace")) > room], len(texts)


def _check_lengths(job: TaskJob) -> Tables:
    """Tokenise a sample of the long texts, and warn of the share that is truncated."""
    texts, total = _possibly_truncated(job)
    share = share_cut_by(job.encoder, texts[:: 1 + len(texts) // _SAMPLED_TEXTS]) * len(texts) / total
    warn_of_truncation(job.task.name, job.encoder.name, share, job.encoder.max_length or 0)
    return {}
