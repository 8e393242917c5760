"""Whether a higher or a lower score is better, for the metrics that a file of stories brings."""

import re
from collections.abc import Collection, Iterable

from core.errors import InputError
from core.stories.store import StoriesRef
from core.tasks.formats.table import heading_key
from core.tasks.reading import listed

# These match the words of a column's name, in lower case and joined by spaces.
_LOWER = re.compile(
    r"\b((log)?ppl|(log)?perplexity|loss|nll|self ?bleu|[twc]er|wmd|errors?|distance|repetitions?|toxicity)\b"
)
_HIGHER = re.compile(
    r"\b((?<!self )(sacre)?bleu|bleurt|rouge\w*|meteor|cider|chr ?f|comet|mauve|union|ruber|distinct"
    r"|(bert|bart|mover|dis) ?score|accuracy|similarity|coherence|fluency|quality|reward"
    r"|log ?probs?|(log)?likelihood)\b|^(score|overall)$"
)
_NEGATED = re.compile(r"\b(minus|neg|negative|negated|inv|inverse)\b")
_DERIVED = re.compile(r"\b(rank|std|sd|var|variance|diff|difference|delta|drop|gain|gap|reduction|ratio|no|non|free)\b")


def metric_columns(refs: Iterable[StoriesRef]) -> list[str]:
    """Return the names of the metrics that these sets of stories bring."""
    return list(dict.fromkeys(name for ref in refs for story in ref.load() for name in story.scores))


def _key(column: str) -> str:
    return heading_key(column.rpartition("scores.")[2])


def direction_of(column: str, lower_is_better: Collection[str] = (), higher_is_better: Collection[str] = ()) -> int:
    """Return 1 if a higher score is better, -1 if a lower one is, and 0 if neither the user nor its name tells."""
    for direction, named in (-1, lower_is_better), (1, higher_is_better):
        if _key(column) in map(_key, named):
            return direction
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)).lower()
    if _DERIVED.search(words):
        return 0
    direction = bool(_HIGHER.search(words)) - bool(_LOWER.search(words))
    return -direction if _NEGATED.search(words) else direction


def check_directions(refs: Iterable[StoriesRef], lower_is_better: tuple[str, ...], higher: tuple[str, ...]) -> None:
    """Refuse a direction for a column that is no metric of these sets, and two directions for one column."""
    if not (lower_is_better or higher):
        return
    columns = metric_columns(refs)
    for name in *lower_is_better, *higher:
        if _key(name) not in map(_key, columns):
            raise InputError(
                f"'{name}' is given a direction, but is no metric of these stories. Their metrics are: "
                f"{listed(columns) or 'none'}. The option metrics names others."
            )
        if _key(name) in map(_key, lower_is_better) and _key(name) in map(_key, higher):
            raise InputError(f"'{name}' is given both directions. Leave one out.")
