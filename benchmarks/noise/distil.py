"""Distil on noise. The claim is that the student is ahead of the same student without a teacher.

The labels are random, so every model's true accuracy is one half, and every true difference is zero.
"""

from pathlib import Path

from benchmarks.noise.data import WORDS, Condition, Outcome, noise_task
from core.devices import seeded
from core.emd import DistilSpec
from core.emd.distil.findings import SEEDS_FOR_A_VERDICT, comparisons
from core.runs.stages import execute
from core.storage import workspace

RUNS = 20


def tiny_bert() -> Path:
    """Return the folder of a random two-layer BERT that knows `WORDS`."""
    import transformers

    folder = workspace("cache") / "noise_bert"
    if not folder.is_dir():
        vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.BertConfig(
            vocab_size=len(vocabulary), max_position_embeddings=16, initializer_range=0.2, **sizes
        )
        with seeded(0):
            transformers.BertModel(config).save_pretrained(folder)
    return folder


def trial(seed: int, condition: Condition) -> Outcome:
    spec = DistilSpec(
        task=noise_task(seed, condition, texts=True),
        teacher=str(tiny_bert()),
        student_layers=[1],
        methods=["emd", "no_teacher"],
        seeds=SEEDS_FOR_A_VERDICT,
        seed=seed,
        variations=0,
        baselines=False,
        epochs=4,
        teacher_epochs=4,
        batch_size=640 if condition == "repeats" else 64,
        learning_rate=0.01,
    )
    tables = execute(spec)[0]
    covered = []
    for name, truth in ("score", 0.5), ("kept", 1.0), ("lead", 0.0):
        rows = tables["summary"].dropna(subset=name)
        covered += list((rows[f"{name}_low"] <= truth) & (truth <= rows[f"{name}_high"]))
    return Outcome(any(comparison.verdict == "ahead" for comparison in comparisons(tables)), covered)
