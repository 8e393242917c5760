"""Which columns of a table hold the texts, the label and the split. Where two are as likely, the user is asked."""

import re
from dataclasses import dataclass

import pandas as pd

from core.errors import InputError
from core.tasks.formats.lists import list_in
from core.tasks.formats.table import NUMBER, Table, heading_key
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed
from core.tasks.splits import SPLIT_WORDS

# What people call their columns, as `heading_key` spells it.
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

FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}

_SAMPLE_ROWS, _SAMPLE_LISTS = 3_000, 100
SEPARATOR_HINT = ", or set the option separator (to space, where each line starts with its label)"


@dataclass(frozen=True)
class Columns:
    text: str
    text_b: str | None
    label: str | None
    split: str | None
    flags: tuple[str, ...] = ()
    """Columns of 0 and 1, one for each label. `label` then has their names, joined by commas."""

    @property
    def texts(self) -> list[str]:
        return [self.text] if self.text_b is None else [self.text, self.text_b]


@dataclass(frozen=True, eq=False)
class _Profile:
    """A column, judged on rows from all over the table, since a file may be sorted by label."""

    name: str
    key: str
    values: pd.Series
    """The cells that are not empty."""
    filled: float

    @property
    def is_numeric(self) -> bool:
        return bool(self.values.str.fullmatch(NUMBER.pattern).mean() > 0.9)

    @property
    def is_prose(self) -> bool:
        if self.filled < 0.5 or self.is_numeric or self.values.str.match(r'\[["\[{]|\{"|\( ?(\(|ROOT)').mean() > 0.9:
            return False
        # Chinese, Japanese and Thai put no spaces between words.
        words = self.values.str.contains("\\S\\s+\\S|[\u0e00-\u0eff\u3040-\u9fff]{4}").mean()
        return bool(words > 0.5 and self.values.nunique() > min(len(self.values) / 3, 200))

    @property
    def is_flag(self) -> bool:
        return bool(self.filled > 0.9 and self.values.str.lower().isin(FLAGS).all() and not is_identifier(self.name))

    @property
    def could_be_label(self) -> bool:
        distinct = self.values.nunique()
        if self.filled < 0.5 or distinct < 2 or is_identifier(self.name):
            return False
        if any(lists := list(map(list_in, self.values[:_SAMPLE_LISTS]))):
            items = pd.Series([item for own in lists for item in own or ()])
            if max(len(own or ()) for own in lists) < _SAMPLE_LISTS and items.nunique() <= len(items) / 2:
                return True
        is_score = self.is_numeric and self.values.str.contains(r"[.,]\d*[1-9]").any()
        return bool(is_score or (distinct <= 0.8 * len(self.values) and not self.is_prose))

    @property
    def names_splits(self) -> bool:
        return bool(self.filled > 0.5 and self.values.str.lower().isin(SPLIT_WORDS).mean() > 0.9)


def choose_columns(table: Table, options: ReadOptions, log: Log) -> Columns:
    """The columns that the options name, and guesses for the others. `label` is None where nothing could be one."""
    text, text_b = (find_column(table, getattr(options, role), role) for role in ("text", "text_b"))
    flags = _named_flags(table, options.label)
    label = ",".join(flags) or find_column(table, options.label, "label")
    ignores_splits = (options.split_column or "").casefold() == "none"
    split = None if ignores_splits else find_column(table, options.split_column, "split")
    named = [name for name in (text, text_b, label, split, *flags) if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"The column '{max(named, key=named.count)}' is chosen twice. Give each role its own column.")

    sample = table.cells.sample(min(len(table.cells), _SAMPLE_ROWS), random_state=0)
    free = [_profile(name, sample[name], table.has_header) for name in table.cells if name not in named]
    free = [profile for profile in free if profile.filled or profile.key in KNOWN]
    if split is None:
        split = _guess_split(free, Log() if ignores_splits else log)
        free = [profile for profile in free if profile.name != split and profile.key not in SPLIT_COLUMNS]
    if text is None:
        text, text_b = _guess_texts(table, free, text_b, log)
    free = [profile for profile in free if profile.name not in (text, text_b)]
    if label is None:
        flags = _guess_flags(table, free, log)
        label = ",".join(flags) or _guess_label(table, free, log)
    if text_b is None and (unused := [p.name for p in free if p.name != label and p.is_prose]):
        log.warn(f"The texts are those of column '{text}', without {listed(unused)}. For pairs, set text_b.")
    return Columns(text, text_b, label, None if ignores_splits else split, flags)


def _named_flags(table: Table, wanted: str | None) -> tuple[str, ...]:
    if not wanted or "," not in wanted or heading_key(wanted) in map(heading_key, table.cells):
        return ()
    return tuple(str(find_column(table, name.strip(), "label")) for name in wanted.split(",") if name.strip())


def _guess_flags(table: Table, free: list[_Profile], log: Log) -> tuple[str, ...]:
    """Several columns of 0 and 1, where nothing else is named or looks like a label."""
    flags = tuple(profile.name for profile in free if profile.is_flag)
    has_rival = any(each.key in ALL_LABELS or (each.could_be_label and not each.is_flag) for each in free)
    if sum(each.is_flag and each.could_be_label for each in free) < 2 or has_rival or not table.has_header:
        return ()
    log.warn(f"Each of the columns {listed(flags)} was read as one label. For some of them alone, set label.")
    return flags


def text_columns(table: Table) -> list[str]:
    """The column of texts, or the two of a pair, in a table that needs no label."""
    sample = table.cells.sample(min(len(table.cells), _SAMPLE_ROWS), random_state=0)
    profiles = [_profile(name, sample[name], table.has_header) for name in table.cells]
    try:
        return list(filter(None, _guess_texts(table, [each for each in profiles if each.filled], None, Log())))
    except InputError:
        raise InputError(
            f"It is not clear which column of {table.name} holds the texts: it has {listed(table.cells.columns)}. "
            "Name that column text, and for pairs the other text_b."
        ) from None


def is_identifier(name: str) -> bool:
    return bool(re.search(r"(?i:(^|[\W_])(q?id|idx|index|uuid)[\W\d]*$)|[a-z]I[Dd]$|^Unnamed", name))


def find_column(table: Table, wanted: str | None, role: str) -> str | None:
    if wanted is None:
        return None
    names = list(table.cells.columns)
    if wanted in names:
        return wanted
    if len(alike := [name for name in names if heading_key(name) == heading_key(wanted)]) == 1 and wanted[:1] != "-":
        return str(alike[0])
    if re.fullmatch(r"\d{1,9}", wanted) and int(wanted) < len(names):
        return str(names[int(wanted)])
    raise InputError(
        f"{table.name} has no column '{wanted}' for the {role}. Choose from {listed(names, most=30)}, "
        f"or a number from 0 to {len(names) - 1}."
    )


def _profile(name: str, cells: pd.Series, has_header: bool) -> _Profile:
    values = cells.str.slice(0, 300).str.strip()
    values = values[values != ""]
    # "meta.label" from nested JSON, and "label (3)" from a repeated heading, are both a label.
    key = heading_key(re.sub(r"^.*\.(?=\D)| \(.*\)$", "", name)) if has_header else ""
    return _Profile(name, key, values, len(values) / max(len(cells), 1))


def _guess_split(free: list[_Profile], log: Log) -> str | None:
    for profile in free:
        if profile.key in SPLIT_COLUMNS:
            if profile.values.str.lower().isin(SPLIT_WORDS).any():
                return profile.name
            log.warn(f"The column '{profile.name}' does not say train, dev or test, so it does not decide the splits.")
            return None
    by_content = (p.name for p in free if p.key not in ALL_LABELS and p.names_splits)
    return next(by_content, None)


def _guess_texts(table: Table, free: list[_Profile], text_b: str | None, log: Log) -> tuple[str, str | None]:
    worded = [profile for profile in free if not profile.is_numeric]
    by_key = {profile.key: profile.name for profile in reversed(worded)}
    for first, second in PAIRS:
        if first in by_key and (text_b or second in by_key) and f"{first[:-1]}3" not in by_key:
            return by_key[first], text_b or by_key[second]

    prose = [profile for profile in worded if profile.is_prose and profile.key not in ALL_LABELS]
    # A name alone is not enough where it stands over ids or titles and another column holds the prose.
    for key in TEXTS:
        same = [p.name for p in worded if p.key == key and (p in prose or key == "text" or not prose)]
        if len(same) == 1:
            return same[0], text_b
        if same:
            raise _ask(table, "the text", same, "text")

    if not prose:
        prose = [p for p in worded if p.filled >= 0.5 and not is_identifier(p.name) and not p.could_be_label]
        prose = [p for p in prose if p.key not in ALL_LABELS and p.values.nunique() > 1]
        if len(prose) != 1:
            raise _ask(table, "the text", [], "text")
    if len(prose) == 1:
        if text_b is None and prose[0].key in ALL_TEXTS:
            log.warn(f"'{prose[0].name}' is named like half of a pair, and was read as a single text.")
        return prose[0].name, text_b
    if len(prose) == 2 and text_b is None:
        log.warn(f"The columns '{prose[0].name}' and '{prose[1].name}' were read as a pair. For one alone, set text.")
        return prose[0].name, prose[1].name
    raise _ask(table, "the text", [profile.name for profile in prose], "text (and text_b for pairs)")


def _guess_label(table: Table, free: list[_Profile], log: Log) -> str | None:
    by_rank = [[profile.name for profile in free if profile.key in names] for names in LABELS]
    if known := [name for names in by_rank for name in names]:
        if len(best := next(filter(None, by_rank))) > 1:
            raise _ask(table, "the label", best, "label")
        # Only "label" itself is sure enough to pass over the other columns in silence.
        unnamed = [] if by_rank[0] else [p.name for p in free if p.name not in known and p.could_be_label]
        candidates, label = known + unnamed, known[0]
    else:
        possible = [profile for profile in free if profile.could_be_label]
        if not possible and len(free) == 1 and not free[0].is_prose and not is_identifier(free[0].name):
            possible = free
        candidates = [profile.name for profile in possible]
        binary = [profile.name for profile in possible if set(profile.values) == {"0", "1"}]
        if not candidates:
            return None
        if len(candidates) > 1 and (table.has_header or len(binary) != 1):
            more = f" Several of 0 and 1 can be named together: '{','.join(binary[:2])}'." * (len(binary) > 1)
            raise InputError(f"{_ask(table, 'the label', candidates, 'label')}{more}")
        label = candidates[0] if len(candidates) == 1 else binary[0]
        if table.has_header and len(candidates) == 1:
            log.warn(f"The label is taken from the column '{label}'. To use another, set label.")
    if others := [name for name in candidates if name != label]:
        log.warn(f"The label is taken from the column '{label}'. To use {listed(others)} instead, set label.")
    return label


def _ask(table: Table, role: str, candidates: list[str], option: str) -> InputError:
    if candidates:
        return InputError(
            f"In {table.name}, {role} could be any of the columns {listed(candidates)}. "
            f"Choose one with the option {option}."
        )
    return no_such_column(table, role, option)


def no_such_column(table: Table, role: str, option: str) -> InputError:
    if len(table.cells.columns) == 1:
        return InputError(
            f"{table.name} has only one column, but a task needs texts and labels. Add a label column{SEPARATOR_HINT}."
        )
    return InputError(
        f"No column of {table.name} looks like {role}. Its columns are {listed(table.cells.columns, most=30)}. "
        f"Add the column, or choose one with the option {option}."
    )
