"""TF-IDF features of a task's rows: unigrams and bigrams of texts, or character n-grams of single words."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from core.tasks import Task

# In scripts that put no spaces between words, a character stands for a word.
_WORD = "[^\\W\u0e00-\u0eff\u3040-\u9fff]+|\\S"
_MOST_FEATURES = 50_000


def vectorizer_for(task: Task) -> Any:
    """Return an unfitted scikit-learn vectorizer that suits the task's kind of rows."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    terms = {"analyzer": "char_wb", "ngram_range": (1, 5)} if task.kind == "word" else {"token_pattern": _WORD}
    return TfidfVectorizer(**{"ngram_range": (1, 2)} | terms, sublinear_tf=True, max_features=_MOST_FEATURES)


def tf_idf_features(vectorizer: Any, rows: pd.DataFrame) -> Any:
    """Return the sparse features of some rows. A pair gives u, v, |u - v| and u * v as for a probe, and its cosine."""
    return features_of_sides(vectorizer, sides_of(rows))


def features_of_sides(vectorizer: Any, texts_by_side: Sequence[Sequence[str]]) -> Any:
    """Return what `tf_idf_features` does, from a list of texts for each side."""
    from scipy import sparse

    sides = [vectorizer.transform(texts) for texts in texts_by_side]
    if len(sides) == 1:
        return sides[0]
    u, v = sides
    return sparse.hstack([u, v, abs(u - v), u.multiply(v), u.multiply(v).sum(axis=1).reshape(-1, 1)], "csr")


def sides_of(rows: pd.DataFrame) -> list[list[str]]:
    """Return a list of texts for each side of the rows. For words in sentences, those are the words alone."""
    if "start" in rows:
        return [[text[start:end] for text, start, end in rows[["text", "start", "end"]].itertuples(index=False)]]
    return [rows[side].tolist() for side in ("text", "text_b") if side in rows]
