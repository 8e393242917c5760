"""Live answers for a typed text: a bounded number of models stay loaded, and nothing is stored."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from core.access import is_read_only
from core.encoders import Encoder, files, hub
from core.errors import InputError

T = TypeVar("T")
MOST_CHARACTERS = 2000
MOST_MODELS = 4
MOST_ANSWERS_A_MINUTE = 60
_LONGEST_WAIT_SECONDS = 30
_models: OrderedDict[Hashable, Any] = OrderedDict()
# The dashboard serves each visitor in a thread, and hooks on a shared model would mix their texts.
_one_answer_at_a_time = threading.RLock()


def loaded(key: Hashable, load: Callable[[], T]) -> T:
    """Return the model with this key, calling `load` if it is not among the latest few that were used."""
    with _one_answer_at_a_time:
        if key not in _models:
            while len(_models) >= MOST_MODELS:
                _models.popitem(last=False)
            _models[key] = load()
        _models.move_to_end(key)
        return _models[key]


def not_downloaded(models: Iterable[Encoder]) -> list[Encoder]:
    """Return the models whose weights must first come from the Hub. One whose folder is gone is refused."""
    missing = []
    for model in models:
        if model.family not in ("model", "untrained", "static") or Path(model.source).is_dir():
            continue
        if Path(model.source).is_absolute() or "/" not in model.source:
            name = Path(model.source).name
            raise InputError(f"The folder of the model {name} is not here. Put it back, or run again with another.")
        folder = files.on_disk(model.source, model.revision)
        if folder is None or not (model.family == "untrained" or hub.has_weights(folder)):
            missing.append(model)
    return missing


def download(model: Encoder) -> None:
    """Fetch a model's weights from the Hub. A read-only dashboard never does."""
    _refuse_if_read_only([model])
    files.locate(model.source, model.revision, weights=True)


def _refuse_if_read_only(missing: list[Encoder]) -> None:
    if missing and is_read_only():
        raise InputError(f"This dashboard is read-only, and does not have the model {missing[0].name} to answer with.")


@contextmanager
def answering(texts: Iterable[str], models: Iterable[Encoder] = ()) -> Iterator[None]:
    """Check typed texts and the models that will read them, then give the block the loaded models to itself."""
    for text in texts:
        if not text.strip():
            raise InputError("The text is empty. Type a sentence.")
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"The text has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Shorten it."
            )
    _refuse_if_read_only(not_downloaded(models))
    if not _one_answer_at_a_time.acquire(timeout=_LONGEST_WAIT_SECONDS):
        raise InputError("The dashboard is busy with other people's texts. Try again in a moment.")
    try:
        yield
    finally:
        _one_answer_at_a_time.release()


class RateLimit:
    """Counts one visitor's answers over the last minute."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=MOST_ANSWERS_A_MINUTE)

    def count(self) -> None:
        """Count an answer, or refuse it if the visitor has had too many."""
        now = time.monotonic()
        if len(self._times) == self._times.maxlen and now - self._times[0] < 60:
            raise InputError(f"That is over {MOST_ANSWERS_A_MINUTE} texts in a minute. Wait a moment, then try again.")
        self._times.append(now)
