"""One pass up the model. At each layer the concept is removed, and the rest of the model runs from there."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from core.ablate import erasing, reading, replacing
from core.ablate.network import Network, Stream, summarised
from core.ablate.spec import AblateOptions
from core.probes.splits import label_columns
from core.progress import report, step
from core.tasks import Task


class Outcome(NamedTuple):
    line: dict[str, object]
    real: np.ndarray
    """This and `random` are the model's outputs on the task's test rows."""
    random: np.ndarray
    units: dict[int, float]


class Sweep:
    """It holds a stream for each use of rows. Where the concept is the task, some of them are one stream."""

    def __init__(self, network: Network, task: Task, concept: Task, options: AblateOptions, seed: int) -> None:
        self.network, self.task, self.options, self.seed = network, task, options, seed
        is_fitted = reading.divided(concept, seed)
        self.held, self.scoring = reading.part(concept, ~is_fitted), AblateOptions().scoring(concept)
        masks = {"fit": is_fitted, "probe": ~is_fitted & ~concept.in_split("test"), "held": concept.in_split("test")}
        columns = label_columns(concept, independent=True)
        self.columns = {name: columns[mask] for name, mask in masks.items()}
        self.streams = {name: Stream.of_rows(network, concept.rows[mask]) for name, mask in masks.items()}
        self.is_own = concept.digest == task.digest
        self.masks = dict(masks) if self.is_own else {"train": ~task.in_split("test"), "test": task.in_split("test")}
        if not self.is_own:
            self.streams |= {name: Stream.of_rows(network, task.rows[mask]) for name, mask in self.masks.items()}
        self.train, self.test = ("fit", "held") if self.is_own else ("train", "test")

    def outcomes(self) -> Iterator[Outcome]:
        depth, is_decoder = self.network.depth, self.network.is_decoder
        for layer in range(depth + 1):
            # Early layers leave more of the model to run.
            with step(done := 1 - (1 - layer / (depth + 2)) ** 1.5, done, f"Layer {layer}"):
                is_wanted, below = layer in (self.options.layers or [layer]), self.streams
                watchers = {self.train: replacing.Watcher(None, is_decoder=is_decoder)}
                watchers["fit"] = replacing.Watcher(self.columns["fit"], is_decoder=is_decoder)
                is_replacing = bool(is_wanted and layer and "units" in self.options.methods)
                if layer:
                    self.streams = {
                        n: each.advanced(watchers.get(n) if is_replacing else None) for n, each in below.items()
                    }
                if not is_wanted:
                    continue
                report(0, "Reading the concept")
                line = {"layer": layer, **self._read(self.streams, "read")}
                if is_replacing:
                    yield self._replaced(line, below, watchers)
                del below
                if "erase" in self.options.methods:
                    yield self._erased(line)

    def intact(self) -> np.ndarray:
        """The untouched model's outputs for all of the task's rows, once the sweep is over."""
        parts = [self.streams[name].outputs() for name in self.masks]
        return np.concatenate(parts)[np.argsort(np.concatenate(list(map(np.flatnonzero, self.masks.values()))))]

    def _read(self, streams: dict[str, Stream], name: str) -> dict[str, float]:
        summary, is_test = partial(summarised, is_decoder=self.network.is_decoder), self.held.in_split("test")
        parts = [streams[each].by_text(summary) for each in ("probe", "held")]
        vectors = np.concatenate(parts)[np.argsort(np.concatenate([np.flatnonzero(~is_test), np.flatnonzero(is_test)]))]
        return reading.read(self.held, vectors.reshape(len(vectors), -1), self.scoring, name)

    def _rng(self, layer: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, layer, purpose])

    def _replaced(self, line: dict, below: dict[str, Stream], watchers: dict[str, replacing.Watcher]) -> Outcome:
        heads, rng = self.network.heads * (self.options.site == "heads"), self._rng(line["layer"], 0)
        real, random, units = replacing.replacements(
            watchers["fit"], watchers[self.train], self.network.reach(line["layer"]), self.options.units, heads, rng
        )
        changed = {name: below[name].advanced(real) for name in {"probe", "held", self.test}}
        others = below[self.test].advanced(random)
        line = line | {"method": "units", "removed": len(units), **self._after(changed, others)}
        return Outcome(line, changed[self.test].outputs(), others.outputs(), units)

    def _erased(self, line: dict) -> Outcome:
        """Scrubbing fits each later eraser on the states that the earlier ones left."""
        streams, others, erased = self.streams, self.streams[self.test], 0
        for layer in range(first := line["layer"], self.network.depth + 1 if self.options.scrub else first + 1):
            if layer > first:
                streams, others = {name: each.advanced() for name, each in streams.items()}, others.advanced()
            fitters = erasing.token_fitters(streams["fit"], self.columns["fit"])
            if layer > first:  # the earlier erasers made their own rows even, so only others show what is left
                unseen = erasing.token_fitters(streams["probe"], self.columns["probe"])
                fitters = [
                    erasing.Fitted(own.fitter, own.holds_concept or other.holds_concept)
                    for own, other in zip(fitters, unseen, strict=True)
                ]
            of_task = fitters if self.is_own else erasing.token_fitters(streams[self.train])
            real, random = erasing.removals(fitters, of_task, self._rng(layer, 1), self.network.model.device)
            needed = streams.keys() if self.options.scrub else {"probe", "held", self.test}
            streams, others = {name: streams[name].changed(real) for name in needed}, others.changed(random)
            if layer == first:
                line = line | {"method": "erase", "removed": real.rank, **self._after(streams, others)}
            erased += bool(real.rank)
        if self.options.scrub:
            line |= {"layers_erased": erased, "read_at_end": self._read(streams, "read")["read"]}
        return Outcome(line, streams[self.test].outputs(), others.outputs(), {})

    def _after(self, changed: dict[str, Stream], others: Stream) -> dict[str, float]:
        """What a fresh probe still reads, and the mean square by which each removal moved a token of the task."""
        intact, moved = self.streams[self.test], {}
        for name, stream in ("moved", changed[self.test]), ("random_moved", others):
            pairs = zip(intact, stream.states, strict=True)
            squares = [
                (new - old).square().sum(dim=2)[batch.inputs["attention_mask"] > 0] for (batch, old), new in pairs
            ]
            moved[name] = sum(float(each.sum()) for each in squares) / sum(map(len, squares))
        return self._read(changed, "read_after") | moved
