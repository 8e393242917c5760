"""Short trainings that try ideas for the story scorer. It resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.story_trials [TRIAL...]

They are judged on held-out spoiled copies and on OpenMEVA's ratings. UNION's two rated sets are never read here.
"""

import json
import sys
import time
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from benchmarks.studies.story_writer import written_copies
from benchmarks.studies.suite import data_folder
from core.encoders.loading import mixed_precision
from core.encoders.tokens import sorted_batches
from core.storage import atomic, fingerprint, workspace, write_json
from core.stories import ScorerTraining, open_stories
from core.stories.corpus import corpus_of, passage_of
from core.stories.network import Network
from core.stories.objective import UnionObjective, area_under_curve
from core.stories.spoiling import Spoiled
from core.stories.story import Story
from core.stories.text import Passage
from core.stories.training import held_out_pairs, new_network
from core.stories.windows import StoryTokenizer
from core.training.loop import Budget, Objective, train

ROC, PROMPTS = ("roc_human_delex.jsonl.gz", "roc_human.jsonl.gz"), ("wp_human.jsonl.gz",)
DEBERTA, ROBERTA = "cross-encoder/nli-deberta-v3-base", "FacebookAI/roberta-base"
STEPS, WINDOW, WHOLE, FROZEN = 150, 128, 384, 6
WRITTEN_SHARE = 1 / 4
COPIES = {"ROC": "ROC", "written": "ROC", "WP": "WP"}
HEADS = {"score": "score", "with locating": "score + locate"}


class Trial(NamedTuple):
    """One idea to try. Every trial reads about 900 tokens a step."""

    encoder: str = DEBERTA
    ranking: float = 0.0
    written: bool = False
    prompts: bool = False
    window: int = WINDOW


TRIALS = {
    "plain": Trial(),
    "roberta": Trial(ROBERTA),
    "ranking": Trial(ranking=1.0),
    "both_corpora": Trial(prompts=True),
    "whole_stories": Trial(prompts=True, window=WHOLE),
    "written": Trial(written=True),
}


def cache_path(name: str) -> Path:
    return workspace("cache") / "story_trials" / name


def training(files: tuple[str, ...], **options: Any) -> ScorerTraining:
    """Return the options that all trials share, for these corpus files."""
    corpora = tuple(open_stories(data_folder() / "stories" / file)[0] for file in files)
    shared = {"encoder": ROBERTA, "frozen_layers": FROZEN}
    return ScorerTraining(corpora=corpora, **shared | options)


@cache
def written(part: str) -> list[tuple[Passage, Passage]]:
    """Return the "train" or "held_out" pairs of a story and a copy that a language model continued."""
    if not (path := cache_path("written.json")).exists():
        corpus, started = corpus_of(training(ROC)), time.process_time()
        originals = Random(0).sample(corpus.pool.passages, int(STEPS * 8 * WRITTEN_SHARE * 1.2))
        held_out = [*corpus.validation, *corpus.test]
        pairs = written_copies(corpus.pool.passages, [*originals, *held_out])
        parts = {
            name: [p for p in pairs if (p[0] in held_out) == (name == "held_out")] for name in ("train", "held_out")
        }
        write_json(path, parts | {"cpu_seconds": time.process_time() - started})
    return [(tuple(map(tuple, a)), tuple(map(tuple, b))) for a, b in json.loads(path.read_bytes())[part]]


class OneCorpus(UnionObjective):
    """UNION's objective on one corpus, with model-written copies mixed in if the trial asks for them."""

    trial: Trial

    def pairs(self, step: int) -> list[tuple[Passage, Spoiled]]:
        pairs = super().pairs(step)
        if not self.trial.written:
            return pairs
        count, stock = round(WRITTEN_SHARE * len(pairs)), Random(0).sample(written("train"), len(written("train")))
        drawn = (stock[(step * count + number) % len(stock)] for number in range(count))
        return pairs[count:] + [(original, Spoiled(copy, ())) for original, copy in drawn]


class Corpora(Objective):
    """UNION's objective on several corpora.

    Each is spoiled with its own sentences, and has an equal share of tokens.
    """

    def __init__(self, trial: Trial) -> None:
        shared = {"encoder": trial.encoder, "window": trial.window, "ranking": trial.ranking}
        trainings = [training(ROC, batch_size=8 if trial.prompts else 16, **shared)]
        if trial.prompts:
            trainings.append(training(PROMPTS, batch_size=4 if trial.window == WINDOW else 2, **shared))
        self.network = new_network(trainings[0])
        self.module, self.notes = self.network, {}
        self.parts = [OneCorpus(self.network, each, corpus_of(each).pool, ()) for each in trainings]
        for part in self.parts:
            part.trial = trial

    def parameter_groups(self) -> list[dict[str, Any]]:
        return self.parts[0].parameter_groups()

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        return {"total": torch.stack([part.losses(step)["total"] for part in self.parts]).mean()}

    def evaluate(self) -> dict[str, float]:
        return {"score": 0.0}


def trained(name: str) -> Network:
    """Train a trial's network, or load it if that is done."""
    if not (path := cache_path(f"{name}.safetensors")).exists():
        objective, started = Corpora(TRIALS[name]), time.process_time()
        train(objective, Budget(STEPS, evaluations=1), seed=0, checkpoint=cache_path(f"{name}.pt"))
        print(f"{name} took {time.process_time() - started:.0f} CPU-seconds.", file=sys.stderr)
        with atomic(path) as file:
            save_file({key: each for key, each in objective.network.named_parameters() if each.requires_grad}, file)
        cache_path(f"{name}.pt").unlink(missing_ok=True)
    network = new_network(training(ROC, encoder=TRIALS[name].encoder))
    network.load_state_dict(load_file(path), strict=False)
    stack = network.encoder.encoder
    stack.layer = torch.nn.ModuleList([CachedLayers(stack.layer[:FROZEN]), *stack.layer[FROZEN:]])
    return network.eval()


class CachedLayers(torch.nn.Module):
    """Frozen layers whose output is cached on disk. They are the same in every trial, so this halves the time."""

    def __init__(self, layers: torch.nn.ModuleList) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, states: torch.Tensor, *arguments: Any, **keywords: Any) -> Any:
        if not (path := cache_path(f"frozen/{fingerprint(states[..., :2].tolist())}")).exists():
            for layer in self.layers:
                output = layer(states, *arguments, **keywords)
                states = output[0] if isinstance(output, tuple) else output
            with atomic(path) as file, file.open("wb") as stream:
                torch.save(output, stream)
        return torch.load(path, weights_only=True)


@torch.no_grad()
def head_logits(network: Network, passages: list[Passage]) -> pd.DataFrame:
    """Return each passage's logit from the score head, and the mean of the locating head's over the continuation."""
    stories, found = [network.tokens.ids(each) for each in passages], np.empty((len(passages), 2))
    for rows in sorted_batches([2 + sum(map(len, story)) for story in stories], 1024):
        with mixed_precision(network.encoder, wanted=True):
            states = network(batch := network.batch([stories[row] for row in rows]))[1].float()
        found[rows] = torch.stack(
            [network.heads["score"](states[:, 0])[:, 0], network.sentence_logit(batch, states)], 1
        ).numpy()
    return pd.DataFrame(found, columns=["score", "locate"])


@cache
def rated() -> list[Story]:
    """Return OpenMEVA's rated stories."""
    return [
        each
        for each in open_stories(data_folder() / "stories" / "openmeva_wp_rated.jsonl.gz")[0].load()
        if each.is_whole
    ]


def read_rated(name: str, window: int) -> None:
    """Cache a trial's logits for each window of the rated stories."""
    if (path := cache_path(f"{name} {window}.parquet")).exists():
        return
    network = trained(name)
    tokens = StoryTokenizer(network.tokens.tokenizer, window)
    cut = [
        (row, w.passage)
        for row, each in enumerate(rated())
        for w in tokens.windows(passage_of(each, placeholders=True))
    ]
    table = head_logits(network, [passage for _, passage in cut])
    with atomic(path) as file:
        table.assign(row=[row for row, _ in cut], words=[max(1, sum(map(len, p[1:]))) for _, p in cut]).to_parquet(file)


@cache
def held_out_kinds() -> dict[str, list[Passage]]:
    """Return the held-out stories and their copies, by kind.

    They are held out under seed 0 and 128 tokens. Other trials' corpora may hold them, and see 6% of ROCStories.
    """
    kinds = {"written": [copy for _, copy in written("held_out")]}
    for name, files in {"ROC": ROC, "WP": PROMPTS}.items():
        validation, test = held_out_pairs(corpus_of(training(files)), training(files))
        pairs = validation + test
        kinds |= {f"{name} human": [original for original, _ in pairs], name: [copy.passage for _, copy in pairs]}
    return kinds


def read_held_out(name: str) -> None:
    """Cache a trial's logits for the held-out stories and their copies."""
    if (path := cache_path(f"held_out/{name}.parquet")).exists():
        return
    network, kinds = trained(name), held_out_kinds()
    with atomic(path) as file:
        pd.concat(head_logits(network, each).assign(kind=kind) for kind, each in kinds.items()).to_parquet(file)


def agreement(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return Spearman over these rows, and its mean within each generator."""
    table = pd.DataFrame([(each.generator, each.rating) for each in rated()], columns=["generator", "rating"])
    table = table.assign(score=scores).iloc[rows]
    groups = [table, *(group for _, group in table.groupby("generator"))]
    whole, *within = (group["score"].corr(group["rating"], method="spearman") for group in groups)
    return np.array([whole, np.mean(within)])


def prompt_draws() -> list[np.ndarray]:
    """Return the rated stories' rows in each of 200 resamples of the prompts."""
    prompts, rng = pd.factorize(pd.Series([each.context for each in rated()]))[0], np.random.default_rng(0)
    members = [np.flatnonzero(prompts == number) for number in range(prompts.max() + 1)]
    return [np.concatenate([members[at] for at in rng.integers(len(members), size=len(members))]) for _ in range(200)]


def show() -> None:
    """Print each trial's figures, with a 95% interval for its difference from the plain trial's score head."""
    draws = prompt_draws()
    lines, drawn = {}, dict[tuple[str, str], np.ndarray]()
    for (name, trial), (head, formula) in product(TRIALS.items(), HEADS.items()):
        if not (path := cache_path(f"held_out/{name}.parquet")).exists():
            continue
        held_out = pd.read_parquet(path)
        logits = {kind: rows.eval(formula).to_numpy() for kind, rows in held_out.groupby("kind")}
        line = {kind: area_under_curve(logits[f"{corpus} human"], logits[kind]) for kind, corpus in COPIES.items()}
        if not (path := cache_path(f"{name} {trial.window}.parquet")).exists():
            lines[name, head] = line
            continue
        windows = pd.read_parquet(path)
        sums = windows.assign(total=windows.eval(formula) * windows["words"]).groupby("row").sum()
        scores = (sums["total"] / sums["words"]).to_numpy()
        line |= dict(zip(("all", "within"), agreement(scores, np.arange(len(scores))), strict=True))
        drawn[name, head] = np.array([agreement(scores, rows)[0] for rows in draws])
        low, high = np.quantile(drawn[name, head] - drawn.get(("plain", "score"), np.nan), [0.025, 0.975])
        lines[name, head] = line | {"difference, from": low, "to": high}
    print(pd.DataFrame(lines).T.round(3).to_string())


def main() -> None:
    if unknown := set(sys.argv[1:]) - TRIALS.keys():
        sys.exit(f"There is no trial {unknown.pop()}. The trials are {', '.join(TRIALS)}.")
    cache_path("frozen").mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or TRIALS:
        read_held_out(name)
        read_rated(name, TRIALS[name].window)
    show()


if __name__ == "__main__":
    main()
