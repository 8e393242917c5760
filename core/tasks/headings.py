"""What people call their columns. Names are compared without case, spaces and punctuation."""

import re

TEXTS = (
    *("text", "sentence", "review", "reviewtext", "tweet", "tweettext", "content", "document", "body", "message"),
    *("comment", "commenttext", "utterance", "phrase", "question", "query", "abstract", "article", "input", "sms"),
    *("texts", "sentences", "description", "headline", "title"),
)
PAIRS = (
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
LABELS = (
    ("label", "labels", "goldlabel"),
    (
        *("class", "target", "y", "gold", "category", "sentiment", "polarity", "intent", "topic", "emotion", "tag"),
        *("isduplicate", "quality", "entailmentjudgment", "entailmentlabel", "coarselabel", "classindex"),
        *("stance", "truth", "groundtruth", "truelabel"),
    ),
    ("score", "relatednessscore", "similarity", "similarityscore", "rating", "stars"),
)
"""From the surest to the least sure. The last are names of scores."""
SPLIT_COLUMNS = ("split", "partition", "set", "subset", "fold")

ALL_TEXTS = frozenset(TEXTS) | {name for pair in PAIRS for name in pair}
ALL_LABELS = frozenset(name for names in LABELS for name in names)
KNOWN = ALL_TEXTS | ALL_LABELS


def heading_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_identifier(name: str) -> bool:
    return bool(re.search(r"(?i:(^|[\W_])(q?id|idx|index|uuid)[\W\d]*$)|[a-z]I[Dd]$|^Unnamed", name))
