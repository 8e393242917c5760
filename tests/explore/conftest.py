import numpy as np
import pandas as pd
import pytest

from tests.small_models import FILLER


@pytest.fixture
def reviews(tmp_path):
    """A file of 90 rows. Row 1 is dropped for its empty text, and training row 0 is a copy of test row 4."""
    rng = np.random.default_rng(0)
    labels = np.resize(["good", "bad"], 90)
    texts = [" ".join([label, *rng.choice(FILLER, 4), label]) for label in labels]
    texts[:3] = [texts[4], "", f"=1+1 <img src=x onerror=alert(1)> {texts[2]}"]
    columns = {
        "text": texts,
        "label": labels,
        "split": np.resize(["train", "train", "train", "dev", "test"], 90),
        "x": [f"id{number}" for number in range(90)],
        "shop": np.resize(["north", "south", "east"], 90),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "reviews.csv", index=False)
    return tmp_path / "reviews.csv"


@pytest.fixture(scope="session")
def bag_of_words():
    """An encoder without a model: the hashed counts of a text's words."""
    from sklearn.feature_extraction.text import HashingVectorizer

    def bag(texts):
        return HashingVectorizer(n_features=64).transform(texts).toarray()

    return bag
