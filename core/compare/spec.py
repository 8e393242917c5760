from typing import ClassVar, Literal

from core.analysis import EncodersSpec
from core.analysis.options import option
from core.analysis.spec import Page
from core.density.spec import ScoringOptions

TF_IDF, BASE_RATE = FLOORS = "TF-IDF", "base rate"
FORMS = {
    "full": "Full vector",
    "int8": "One byte a dimension",
    "sign_bits": "Sign bits",
    "pca": "Principal components",
    "condensed": "Picked dimensions",
    "leading": "Leading dimensions",
}


class CompareOptions(ScoringOptions):
    label_curve: bool = option(True, "Curve of labels", "Also fit the probes on a half, a quarter and so on of train.")


class CompareSpec(EncodersSpec, CompareOptions):
    """Encoders and layers by quality, speed and bytes, with the smallest form of each one's vectors."""

    analysis: Literal["compare"] = "compare"
    tolerance: float = option(
        0.01,
        "Tolerance",
        "A smaller form of the vectors may score this much less on dev than the full vector. 0.01 is one point.",
        ge=0,
        le=1,
    )

    page: ClassVar = Page(
        "Compare",
        "Which encoder and layer should I use, and how small can its vectors be?",
        "leaderboard",
        "Quality against speed, bytes and labelled rows, beside TF-IDF.",
    )
    version: ClassVar = 2
    saves: ClassVar = "the probe of the best encoder and layer"
    out_option: ClassVar = "save_probe"
    needs_out: ClassVar = False
    start: ClassVar = {**EncodersSpec.start, "tasks": ("film_reviews",)}
