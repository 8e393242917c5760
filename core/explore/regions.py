"""Name the regions of a map by the words that set their texts apart."""

import numpy as np
import pandas as pd

_FEWEST_REGIONS, _MOST_REGIONS = 2, 14
_FINER_BY = 4
_FEWEST_POINTS_A_FINE_REGION = 20
_WORDS_A_NAME = 2
_LEAST_LIFT = 2
# They are on scikit-learn's list of stop words, and yet they are what many tasks are about.
_TELLING_WORDS = frozenset("who what when where why how which many much not no never".split())  # noqa: SIM905


class RegionNamer:
    """Counts the words of a task's rows once, and then names the regions of any layout of those rows."""

    def __init__(self, rows: pd.DataFrame) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

        self._words = np.array([], dtype=object)
        if "start" in rows:
            texts = [text[start:end] for text, start, end in rows[["text", "start", "end"]].to_numpy()]
            counter = CountVectorizer(binary=True, min_df=2, token_pattern=r"\S+")
        else:
            texts = (
                rows["text"] + " " + rows["text_b"] if "text_b" in rows else rows.get("text", pd.Series())
            ).tolist()
            stop_words = sorted(ENGLISH_STOP_WORDS - _TELLING_WORDS)
            counter = CountVectorizer(binary=True, min_df=2, stop_words=stop_words, token_pattern=r"[^\W\d_]{2,24}")
        try:
            self._has_word = counter.fit_transform(texts)
        except ValueError:  # no word is in two texts
            return
        self._words = counter.get_feature_names_out()

    def regions(self, layout: np.ndarray, seed: int) -> pd.DataFrame:
        """Cut a layout into regions by k-means, and return the `name`, `x`, `y` and `points` of those with a name.

        `level` is 0 for the large regions, and 1 for the finer ones that a page shows on zooming in.
        """
        from sklearn.cluster import KMeans

        coarse = int(np.clip(np.sqrt(len(layout) / 4), _FEWEST_REGIONS, _MOST_REGIONS))
        counts = [coarse] if len(self._words) else []
        if counts and len(layout) >= coarse * _FINER_BY * _FEWEST_POINTS_A_FINE_REGION:
            counts.append(coarse * _FINER_BY)
        found = []
        for level, count in enumerate(counts):
            region_of = KMeans(count, n_init=1, max_iter=30, random_state=seed % 2**32).fit_predict(layout)
            for region in np.unique(region_of):
                members = np.flatnonzero(region_of == region)
                name = self.name_of(members)
                if name:
                    found.append((level, name, *np.median(layout[members], axis=0), len(members)))
        return pd.DataFrame(found, columns=["level", "name", "x", "y", "points"])

    def name_of(self, members: np.ndarray) -> str:
        """Return the words with the highest p * log(p / q), or an empty text if no word stands out.

        p is the share of these rows that have the word, and q is that of all rows. This is class-based TF-IDF
        (Grootendorst 2022) with the word's lift in place of its inverse frequency. A word must be in two of the rows,
        and be twice as common there as in the other rows.
        """
        total = self._has_word.shape[0]
        everywhere = np.asarray(self._has_word.sum(axis=0)).ravel()
        inside = np.asarray(self._has_word[members].sum(axis=0)).ravel()
        share, share_outside = inside / len(members), (everywhere - inside) / max(total - len(members), 1)
        candidates = np.flatnonzero((inside >= 2) & (share >= _LEAST_LIFT * share_outside))
        scores = share[candidates] * np.log(share[candidates] * total / everywhere[candidates])
        return ", ".join(self._words[candidates[np.argsort(-scores, kind="stable")[:_WORDS_A_NAME]]])
