"""What people call their columns, spelled as `heading_key` returns it, and how an option finds a column."""

import re

from core.errors import InputError
from core.tasks.formats.table import Table, heading_key
from core.tasks.reading import listed

TEXT_HEADINGS = (
    *("text", "sentence", "review", "reviewtext", "tweet", "tweettext", "content", "document", "body", "message"),
    *("comment", "commenttext", "utterance", "phrase", "question", "query", "abstract", "article", "input", "sms"),
    *("texts", "sentences", "description", "headline", "title"),
)
PAIR_HEADINGS = (
    ("text", "textb"),
    ("text", "textpair"),
    ("premise", "hypothesis"),
    ("text", "hypothesis"),
    ("question", "sentence"),
    ("question", "passage"),
    ("query", "passage"),
    ("claim", "evidence"),
    *(
        (f"{stem}{first}", f"{stem}{second}")
        for stem in ("text", "sentence", "sent", "s", "question", "q", "string")
        for first, second in ("12", "ab")
    ),
    ("1string", "2string"),
)
# The three kinds of heading over labels, in the order in which they are preferred.
LABEL_HEADINGS = ("label", "labels", "goldlabel")
CLASS_HEADINGS = (
    *("class", "target", "y", "gold", "category", "sentiment", "polarity", "intent", "topic", "emotion", "tag"),
    *("isduplicate", "quality", "entailmentjudgment", "entailmentlabel", "coarselabel", "classindex"),
    *("stance", "truth", "groundtruth", "truelabel"),
)
SCORE_HEADINGS = ("score", "relatednessscore", "similarity", "similarityscore", "rating", "stars")
SPLIT_HEADINGS = ("split", "partition", "set", "subset", "fold")

ALL_TEXTS = frozenset(TEXT_HEADINGS) | {name for pair in PAIR_HEADINGS for name in pair}
ALL_LABELS = frozenset(LABEL_HEADINGS + CLASS_HEADINGS + SCORE_HEADINGS)
KNOWN = ALL_TEXTS | ALL_LABELS


def is_identifier(name: str) -> bool:
    """Return whether a heading is that of an id or a row number, such as "qid1", "pairID" or "Unnamed: 0"."""
    return bool(re.search(r"(?i:(^|[\W_])(q?id|idx|index|uuid)[\W\d]*$)|[a-z]I[Dd]$|^Unnamed", name))


def find_column(table: Table, wanted: str | None, role: str) -> str | None:
    """Return the column that an option names, or None if the option is unset.

    Args:
        table: The table to look in.
        wanted: A heading, in which case and punctuation need not match, or the column's number from 0.
        role: What the column is for, to be named in the error if the table has no such column.
    """
    if wanted is None:
        return None
    names = list(table.cells.columns)
    if wanted in names:
        return wanted
    alike = [name for name in names if heading_key(name) == heading_key(wanted)]
    if len(alike) == 1 and not wanted.startswith("-"):
        return str(alike[0])
    if re.fullmatch(r"\d{1,9}", wanted) and int(wanted) < len(names):
        return str(names[int(wanted)])
    raise InputError(
        f"{table.name} has no column '{wanted}' for the {role}. Choose from {listed(names, most=30)}, "
        f"or a number from 0 to {len(names) - 1}."
    )
