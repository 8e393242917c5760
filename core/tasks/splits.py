"""Train, dev and test splits: seeded, stratified, and with no text in two of them."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.tasks.formats.table import matches
from core.tasks.task import LABEL_SET, SPLITS
from core.warnings import WarningRecord

HELD_OUT = {"test": 0.15, "dev": 0.15}
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "tr", "trn"], "train"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation", "va", "trial"], "dev"),
    **dict.fromkeys(["test", "testing", "te", "tst"], "test"),
}
_SCORE_STRATA = 10
_BLOCK_ROWS = 100_000


def split_in_name(name: str) -> str:
    """Return the split that a name such as "en_ewt-ud-dev.conllu" or "TrainSet" ends on, or "" for none."""
    words = [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    words = [word.removesuffix("set").removesuffix("data") for word in words]
    # "tr" and "te" are language codes too, so a full word wins over them.
    found = sorted((word for word in words if word in SPLIT_WORDS), key=lambda word: len(word) > 2)
    return SPLIT_WORDS[found[-1]] if found else ""


def make_splits(
    rows: pd.DataFrame,
    *,
    seed: int = 0,
    groups: np.ndarray | None = None,
    held_out: Mapping[str, float] = HELD_OUT,
    warnings: list[WarningRecord] | None = None,
) -> np.ndarray:
    """Assign each row to a split, stratified by its label.

    Args:
        rows: A table with the column `label`, and usually `text`.
        seed: Decides which rows are held out.
        groups: Rows with the same value stay together. By default those are the rows that share a text, on either
            side of a pair. Where that ties nearly all pairs together, a looser rule is used.
        held_out: The share of the rows for each held-out split. The rest is train.
        warnings: A list that receives a warning if the looser rule was used.
    """
    if groups is None:
        groups, warning = _groups(rows, sum(held_out.values()))
        if warning and warnings is not None:
            warnings.append(warning)
    groups = pd.factorize(np.asarray(groups))[0]
    sizes = np.bincount(groups)
    too_large = sizes > max(1.0, len(rows) * min(held_out.values()) / 2)
    if sizes[~too_large].sum() < len(rows) * sum(held_out.values()):
        too_large = sizes > len(rows) / 2

    # A group counts towards its rarest class, which is the one that can least afford bad luck.
    # Most mixtures of labels are rare, and a stratum for each would put them all into train.
    strata = np.zeros(len(rows), dtype=int) if LABEL_SET in rows else _strata(rows["label"])
    stratum_of_group = np.full(len(sizes), strata.max())
    np.minimum.at(stratum_of_group, groups, strata)

    split_of_group = np.zeros(len(sizes), dtype=int)
    shuffled = pd.Series(np.random.default_rng(seed).permutation(len(sizes)))
    for _, in_stratum in shuffled.groupby(stratum_of_group[shuffled]):
        members = in_stratum.to_numpy()
        total, free = sizes[members].sum(), members[~too_large[members]]
        kept_for_train = int(len(free) == len(members))
        for still_to_fill, (split, share) in zip(range(len(held_out) - 1, -1, -1), held_out.items(), strict=True):
            spare = len(free) - kept_for_train
            if spare > 0:
                nearest = int(np.abs(np.cumsum(sizes[free]) - share * total).argmin()) + 1
                taken = max(1, min(nearest, spare - still_to_fill))
                split_of_group[free[:taken]] = SPLITS.index(split)
                free = free[taken:]
    return np.array(SPLITS, dtype=object)[split_of_group[groups]]


def complete_splits(
    rows: pd.DataFrame, *, seed: int = 0, groups: np.ndarray | None = None
) -> tuple[np.ndarray, list[WarningRecord]]:
    """Keep the splits that `rows` has and make the others. Return each row's split, and notes on what was done.

    An empty `split` cell means that none was given. `seed` and `groups` are those of `make_splits`.
    """
    splits = rows["split"].to_numpy(dtype=object, copy=True)
    given = set(rows["split"].unique())
    if given == set(SPLITS):
        return splits, []
    if len(given) == 1:
        only = given.pop()
        reason = f"All labelled rows are {only} rows" if only else "No splits were given"
        warnings = [_made_splits(f"{reason}, so they were split 70 / 15 / 15 into train, dev and test", seed)]
        return make_splits(rows, seed=seed, groups=groups, warnings=warnings), warnings

    if "dev" not in given:
        done = "There is no dev split, so 15% of train became dev"
    elif "test" not in given:
        done = "There is no labelled test split, so the given dev split serves as test, and 15% of train became dev"
        splits[splits == "dev"] = "test"
    else:
        done = "There is no train split, so 85% of the given dev split became train"
    warnings = [_made_splits(done, seed)]
    not_test = splits != "test"
    splits[not_test] = make_splits(
        rows[not_test],
        seed=seed,
        groups=None if groups is None else groups[not_test],
        held_out={"dev": HELD_OUT["dev"]},
        warnings=warnings,
    )
    return splits, warnings


def _made_splits(done: str, seed: int) -> WarningRecord:
    return WarningRecord(f"{done} (stratified, seed {seed}).", "splits_made", caution=False)


def text_numbers(rows: pd.DataFrame) -> np.ndarray:
    """Number the distinct texts, as (rows, sides), whatever their case and spacing."""
    sides = [rows[column] for column in ("text", "text_b") if column in rows]
    # Hashes, so that no second copy of the texts is held. Numbering by first appearance makes them repeatable.
    blocks = (side.iloc[start : start + _BLOCK_ROWS] for side in sides for start in range(0, len(rows), _BLOCK_ROWS))
    return pd.factorize(np.concatenate(list(map(_hashes, blocks))))[0].reshape(len(sides), -1).T


def vector_numbers(vectors: np.ndarray) -> np.ndarray:
    """Number the distinct vectors, as (rows, sides). Vectors of several layers are equal if every layer is."""
    by_side = vectors.swapaxes(1, 2) if vectors.ndim == 4 else vectors.reshape(len(vectors), -1, vectors.shape[-1])
    hashes = np.array([hash(side.tobytes()) for row in by_side for side in row], dtype=np.int64)
    return pd.factorize(hashes)[0].reshape(len(vectors), -1)


def combined(numbers: np.ndarray) -> np.ndarray:
    """Number the distinct rows of a (rows, columns) array of non-negative integers, counting from 0."""
    result = np.zeros(len(numbers), dtype=np.int64)
    for column in numbers.T:
        result = pd.factorize(result * (int(column.max(initial=0)) + 1) + column)[0]
    return result


def chains_of(numbers: np.ndarray) -> np.ndarray:
    """Give pairs that are linked through shared sides the same number. `numbers` is (rows, 2)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = numbers.T
    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(numbers.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][first]


def linked_groups(
    numbers: np.ndarray, held_out: float = sum(HELD_OUT.values())
) -> tuple[np.ndarray, WarningRecord | None]:
    """Group rows that share a text, by the strictest rule that leaves enough rows to hold out.

    Args:
        numbers: The result of `text_numbers` or `vector_numbers`.
        held_out: The share of the rows that dev and test need together.

    Returns:
        Each row's group, and a warning if shared texts tie many pairs together.
    """
    if numbers.shape[1] == 1:
        return numbers[:, 0], None
    first, second = numbers.T
    chains = chains_of(numbers)

    def leaves_enough(groups: np.ndarray) -> bool:
        sizes = np.bincount(groups)
        return bool(sizes[sizes <= max(1, len(groups) / 4)].sum() >= held_out * len(groups))

    largest = np.bincount(chains).max() / len(chains)
    chained = f"Shared texts chain {largest:.0%} of the pairs together"
    if leaves_enough(chains):
        if largest > 0.25 and len(chains) >= 100:
            message = f"{chained}. Those all went to train, so dev and test may differ from it in kind."
            return chains, WarningRecord(message, "chained_pairs")
        return chains, None
    unavoidable = f"{chained}, so some texts must be in two splits"
    for side, groups in (("first", first), ("second", second)):
        if leaves_enough(groups):
            message = f"{unavoidable}. Pairs with the same {side} text stay together."
            return groups, WarningRecord(message, "chained_pairs", caution=False)
    message = f"{unavoidable}. Identical pairs stay together."
    return combined(np.sort(numbers, axis=1)), WarningRecord(message, "chained_pairs", caution=False)


def _groups(rows: pd.DataFrame, held_out: float) -> tuple[np.ndarray, WarningRecord | None]:
    return linked_groups(text_numbers(rows), held_out) if "text" in rows else (np.arange(len(rows)), None)


def _strata(labels: pd.Series) -> np.ndarray:
    """Number the classes from the rarest up. Scores fall into bands of equal size."""
    if pd.api.types.is_float_dtype(labels):
        bands = int(np.clip(len(labels) // 20, 1, _SCORE_STRATA))
        return ((labels.rank(method="min").to_numpy() - 1) * bands // len(labels)).astype(int)
    codes = pd.factorize(labels)[0]
    return np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]


def _hashes(texts: pd.Series) -> np.ndarray:
    """Hash each text without its case and extra spaces. Arrow folds most texts, many times as fast as Python."""
    folded = pc.ascii_lower(pa.array(texts, pa.large_string())).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    unusual = matches(texts, _beyond_ascii_lower())
    folded[unusual] = np.array([" ".join(text.casefold().split()).encode() for text in texts[unusual]], dtype=object)
    return np.fromiter(map(hash, folded), dtype=np.int64, count=len(folded))


@cache
def _beyond_ascii_lower() -> str:
    """Return a pattern for the texts that need more folding than the lowering of A to Z."""
    characters = "".join(c for c in map(chr, range(128, 0x2100)) if c.casefold() != c or c.isspace())
    return f"[\t-\r\x1c-\x1f{characters}\u2100-\U0010ffff]|  |^ | $"
