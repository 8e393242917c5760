"""The options of the runs in format_1/, as a script that was written for the first release types them."""

from core.controls import ControlsSpec
from core.density import DensitySpec
from core.emd import DistilSpec, FlowSpec
from core.encoders import Encoder
from core.stories import StoriesSpec
from core.stories import Training as ScorerTraining
from core.transfer import Training, TransferSpec

TINY = "google/bert_uncased_L-2_H-128_A-2"
# It is pinned by hand, so that no download is needed.
BERT = Encoder(name=TINY, source=TINY, revision="30b0a37ccaaa32f332884b96992754e246e48c5f", layers=(2,), max_length=512)
REVIEWS = ["film_reviews", "product_reviews"]
ON_VECTORS = {"encoders": ["vectors:hashed"], "max_rows": 120}
MEASURED = [
    {"source": source, "target": "film_reviews", "score": score + seed / 100, "seed": str(seed)}
    for source, score in [("(no transfer)", 0.6), ("product_reviews", 0.7), ("my notes", 0.55)]
    for seed in range(2)
]
SMALL_GRID = {"kinds": ["linear", "mlp"], "widths": [4], "weight_decays": [0.01], "learning_rates": [0.01]}

# Density's defaults have moved on. These options ask for what the first release did.
AS_RELEASED = {"choose_c": False, "metric": "accuracy"}

TYPED = {
    "density": lambda: DensitySpec(
        tasks=["film_reviews", "planted"], max_dims=4, resamples=3, **AS_RELEASED, **ON_VECTORS
    ),
    "density, published": lambda: DensitySpec(tasks=["planted"], preset="published", max_dims=3),
    "density, on a model": lambda: DensitySpec(
        tasks=["paraphrases"], encoders=[BERT], max_rows=60, max_dims=3, baselines=["pca"], resamples=0, **AS_RELEASED
    ),
    "transfer, checked": lambda: TransferSpec(
        tasks=REVIEWS,
        targets=["film_reviews"],
        max_dims=4,
        budget=2,
        check=Training(model="lstm", seeds=2, source_epochs=1, target_epochs=1),
        **ON_VECTORS,
    ),
    "transfer, measured": lambda: TransferSpec(
        tasks=[*REVIEWS, "my notes"], max_dims=4, budget=2, measured=MEASURED, **ON_VECTORS
    ),
    "controls": lambda: ControlsSpec(tasks=["film_reviews"], steps=[32], **SMALL_GRID, **ON_VECTORS),
    "controls, published": lambda: ControlsSpec(
        tasks=["planted"], preset="published", depths=[1], steps=[16, 32], **SMALL_GRID
    ),
    "flow": lambda: FlowSpec(
        tasks=["film_reviews"], teacher=BERT, student=BERT.untrained(), max_rows=24, sentence="The plot was thin."
    ),
    "distil": lambda: DistilSpec(
        task="film_reviews",
        teacher=BERT,
        student_layers=[1],
        methods=["emd", "no_teacher"],
        epochs=1,
        teacher_epochs=1,
        max_rows=48,
    ),
    "stories": lambda: StoriesSpec(
        training=ScorerTraining(corpora=["starter_corpus"], encoder=BERT, steps=3, batch_size=4),
        stories=["starter_stories"],
        baselines=["bleu"],
        explain=2,
    ),
    "cancelled": lambda: DensitySpec(tasks=REVIEWS, max_dims=2, baselines=[], resamples=0, **AS_RELEASED, **ON_VECTORS),
}
