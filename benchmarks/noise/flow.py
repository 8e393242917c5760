"""Layer flow between two unrelated random models, on two samples of one population of texts as two tasks.

A false claim is that the layers match differently on the two tasks, that they correspond more than weakly, or that the
EMD and the skip mapping differ in the direction that the true distances do not. The true distances are the mean over
many further samples with larger test splits. The intervals are those of every distance and cost.

The texts are pairs. With "repeats" each first side stands in three pairs, and each pair three times. With "overlap"
half of the test pairs are also training pairs.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.noise.data import WORDS, Condition, Outcome
from core.analysis import Tables, TaskRef
from core.devices import seeded
from core.emd import FlowSpec
from core.emd.flow.findings import tasks_differ
from core.emd.flow.flows import is_weak
from core.emd.tables import KIND_NAMES, matrix, rows_of
from core.emd.transport import mean_cost, one_to_one, solve_flow
from core.encoders import Encoder, resolve_encoder
from core.runs.stages import execute
from core.tasks import Task

RUNS = 40
_TASKS = ("first", "second")
_TRAIN_PAIRS, _TEST_PAIRS, _REPEATS = 60, 45, 3
_TRUE_SAMPLES, _TRUE_TEST_PAIRS = 24, 150


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


@cache
def _random_model(layers: int) -> Encoder:
    import transformers

    transformers.logging.disable_progress_bar()

    folder = Path(_scratch().name) / f"bert-{layers}"
    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    shape = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32, "num_hidden_layers": layers}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.AutoConfig.for_model("bert", vocab_size=len(vocabulary), **shape)
    with seeded(layers):
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    return resolve_encoder(str(folder))


def _sample(name: str, rng: np.random.Generator, condition: Condition, test_pairs: int) -> TaskRef:
    """Draw a task of pairs of random words."""
    repeats = _REPEATS if condition == "repeats" else 1
    splits = np.repeat(["train", "dev", "test"], [_TRAIN_PAIRS, 6, test_pairs])

    def sides(count: int) -> list[str]:
        return [" ".join(words) for words in rng.choice(WORDS, (count, 4))]

    rows = pd.DataFrame(
        {
            "split": splits,
            "text": np.repeat(sides(len(splits) // repeats), repeats),
            "text_b": sides(len(splits)),
            "label": np.resize(["no", "yes"], len(splits)),
        }
    )
    parts = [rows] * repeats
    if condition == "overlap":
        parts.append(rows[rows["split"] == "test"].iloc[::2].assign(split="train"))
    return TaskRef.of(Task(name, pd.concat(parts, ignore_index=True)))


def _flow(tasks: list[TaskRef], seed: int) -> Tables:
    return execute(FlowSpec(tasks=tuple(tasks), teacher=_random_model(4), student=_random_model(2), seed=seed))[0]


@cache
def _true_distances() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(10**6)
    tasks = [_sample(f"large {number}", rng, "plain", _TRUE_TEST_PAIRS) for number in range(_TRUE_SAMPLES)]
    means = _flow(tasks, 0)["flow"].groupby(["kind", "teacher_layer", "student_layer"])["distance"].mean()
    return {kind: matrix(means[kind].reset_index(), "distance") for kind in KIND_NAMES}


def _true_costs(distances: np.ndarray) -> pd.Series:
    plans = {"emd": solve_flow(distances), **one_to_one(*distances.shape), "even": np.ones(distances.shape)}
    return pd.Series({name: float(mean_cost(plan, distances)) for name, plan in plans.items()})


def trial(seed: int, condition: Condition) -> Outcome:
    rng = np.random.default_rng(seed)
    tables = _flow([_sample(name, rng, condition, _TEST_PAIRS) for name in _TASKS], seed)
    claims, covered = [], []
    for kind, truth in _true_distances().items():
        true_costs = _true_costs(truth)
        true_differences = (true_costs - true_costs["emd"]).drop("emd")
        claims.append(tasks_differ(tables, _TASKS, kind))
        for task in _TASKS:
            links = rows_of(tables["flow"], task, kind)
            costs = rows_of(tables["costs"], task, kind).set_index("mapping")
            skip = costs.loc["skip"]
            claims.append(not is_weak(tables, task, kind))
            claims.append(skip["above_emd_low"] > 0 >= true_differences["skip"])
            claims.append(skip["above_emd_high"] < 0 <= true_differences["skip"])
            covered += [*((matrix(links, "distance_low") <= truth) & (truth <= matrix(links, "distance_high"))).flat]
            covered += [*true_costs.between(costs["cost_low"], costs["cost_high"])]
            others = costs.drop("emd")
            covered += [*true_differences.between(others["above_emd_low"], others["above_emd_high"])]
    return Outcome(any(claims), covered)
