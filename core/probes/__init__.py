"""The classifiers and the statistics that every analysis shares. Nothing here is public."""

from typing import Literal

PairModel = Literal["products", "bilinear"]
