"""One pass up the model. At each layer the concept is removed, and the rest of the model runs from there."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from core.ablate.erasing import ConceptLabels, TokenFit, fit_tokens, real_and_random_erasure
from core.ablate.fitted import Changes
from core.ablate.network import Network
from core.ablate.probing import first_in_group, probe_concept, rows_for_removal
from core.ablate.replacing import UnitStatistics, real_and_random_replacement
from core.ablate.spec import AblateOptions
from core.ablate.states import TokenStates, moved_as_far, text_summaries
from core.probes.splits import label_columns, row_groups
from core.progress import report, step
from core.tasks import Task
from core.training.classifier import texts_of

# The parts of the concept's rows: those that fit the removals, and the probes' training and test rows.
_FIT, _PROBE_TRAIN, _PROBE_TEST = "fit", "probe train", "probe test"
Parts = dict[str, TokenStates]


class Removal(NamedTuple):
    """What one method did at one layer."""

    row: dict[str, Any]
    """The start of its row in `effects`."""
    real_outputs: np.ndarray
    """The model's outputs for the task's test rows after the removal."""
    random_outputs: np.ndarray
    """Its outputs after the random control."""
    units: dict[int, float]
    """The units that were replaced, with their squared correlations with the concept."""
    changes: Changes
    """The real removal itself."""


class Sweep:
    """The states of the task's and the concept's texts, in named parts, as they move up the model.

    `options.layers` must hold numbers. Where the concept is the task's own label, the two share their parts.
    """

    def __init__(self, network: Network, task: Task, concept: Task, options: AblateOptions, seed: int) -> None:
        self._network, self._options, self._seed = network, options, seed
        self._layers = options.layers or ()
        self.is_own_label, self.concept_scoring = concept.digest == task.digest, AblateOptions().scoring(concept)
        is_fitted, is_test = rows_for_removal(concept, seed), concept.in_split("test")
        self._probed = concept.take(~is_fitted)
        masks = {_FIT: is_fitted, _PROBE_TRAIN: ~is_fitted & ~is_test, _PROBE_TEST: is_test}
        columns, is_independent = label_columns(concept, independent=True), first_in_group(concept)
        self._labels = {name: ConceptLabels(columns[mask], is_independent[mask]) for name, mask in masks.items()}
        self._intact = self._embed(concept, masks)
        if self.is_own_label:
            self._train, self._test, self._task_masks = _FIT, _PROBE_TEST, masks
        else:
            self._train, self._test = "task train", "task test"
            self._task_masks = {self._train: ~task.in_split("test"), self._test: task.in_split("test")}
            self._intact |= self._embed(task, self._task_masks)
        self._measured = {_PROBE_TRAIN, _PROBE_TEST, self._test}

    def removals(self) -> Iterator[Removal]:
        """Move up through every layer, and yield the removals at those that were asked for."""
        depth, methods = self._network.depth, self._options.methods
        for layer in range(depth + 1):
            done = 1 - (1 - layer / (depth + 2)) ** 1.5  # early layers leave more of the model to run
            with step(done, done, f"Layer {layer}"):
                replaces_units = layer > 0 and layer in self._layers and "units" in methods
                below, statistics = self._intact, self._new_statistics() if replaces_units else {}
                if layer > 0:
                    self._intact = {name: part.next_layer(statistics.get(name)) for name, part in below.items()}
                if layer not in self._layers:
                    continue
                report(0, "Reading the concept")
                row = {"layer": layer, **self._probe(self._intact, "read")}
                if replaces_units:
                    yield self._replace_units(row, below, statistics)
                del below
                if "erase" in methods:
                    yield self._erase(row)

    def intact_outputs(self) -> np.ndarray:
        """Return the unchanged model's outputs for all of the task's rows. Call it after `removals`."""
        outputs = [self._intact[name].outputs() for name in self._task_masks]
        return _in_row_order(outputs, list(self._task_masks.values()))

    def _embed(self, task: Task, masks: dict[str, np.ndarray]) -> Parts:
        groups = row_groups(task)
        return {
            name: TokenStates.embed(self._network, texts_of(task.rows[mask]), None if groups is None else groups[mask])
            for name, mask in masks.items()
        }

    def _new_statistics(self) -> dict[str, UnitStatistics]:
        new = partial(UnitStatistics, is_decoder=self._network.is_decoder)
        return {self._train: new(None)} | {_FIT: new(self._labels[_FIT].columns)}

    def _probe(self, parts: Parts, name: str) -> dict[str, float]:
        """Fit a fresh probe for the concept to these states, and return its score under `name`."""
        summarise, is_test = partial(text_summaries, is_decoder=self._network.is_decoder), self._probed.in_split("test")
        summaries = [parts[part].for_each_text(summarise) for part in (_PROBE_TRAIN, _PROBE_TEST)]
        vectors = _in_row_order(summaries, [~is_test, is_test]).reshape(len(is_test), -1)
        return probe_concept(self._probed, vectors, self.concept_scoring, name, comparisons=len(self._layers))

    def _replace_units(self, row: dict[str, Any], below: Parts, statistics: dict[str, UnitStatistics]) -> Removal:
        """Run the current layer again from the states `below` it, with its top units and then random ones replaced."""
        real, random, units = real_and_random_replacement(
            statistics[_FIT],
            statistics[self._train],
            self._network.squared_output_norms(row["layer"]),
            self._options.units,
            self._network.heads if self._options.site == "heads" else None,
            np.random.default_rng([self._seed, row["layer"], 0]),
        )
        changed = {name: below[name].next_layer(real) for name in self._measured}
        intact, tested = self._intact[self._test], changed[self._test]
        control = moved_as_far(intact, below[self._test].next_layer(random), tested.shifts_from(intact))
        row = row | {"method": "units", "removed": len(units), **self._probe(changed, "read_after")}
        row |= {"moved": tested.mean_squared_shift(intact), "random_moved": control.mean_squared_shift(intact)}
        return Removal(row, tested.outputs(), control.outputs(), units, {row["layer"]: real})

    def _erase(self, row: dict[str, Any]) -> Removal:
        """Erase the concept at the current layer and, when scrubbing, from what is left at each later one."""
        first, scrubs = row["layer"], self._options.scrub
        parts, control = self._intact, self._intact[self._test]
        moved = random_moved = 0.0
        erasures = {}
        for layer in range(first, self._network.depth + 1 if scrubs else first + 1):
            if layer > first:
                parts, control = {name: part.next_layer() for name, part in parts.items()}, control.next_layer()
            concept_fits = self._fit_concept(parts, was_erased=layer > first)
            task_fits = concept_fits if self.is_own_label else fit_tokens(parts[self._train])
            rng = np.random.default_rng([self._seed, layer, 1])
            real, random = real_and_random_erasure(concept_fits, task_fits, rng, self._network.classifier.device)

            before, control_before = parts[self._test], control
            parts = {name: part.changed(real) for name, part in parts.items() if scrubs or name in self._measured}
            control = moved_as_far(control, control.changed(random), parts[self._test].shifts_from(before))
            moved += parts[self._test].mean_squared_shift(before)
            random_moved += control.mean_squared_shift(control_before)
            erasures[layer] = real
            if layer == first:
                row = row | {"method": "erase", "removed": real.rank, **self._probe(parts, "read_after")}
        row |= {"moved": moved, "random_moved": random_moved}
        if scrubs:
            layers_erased = sum(erasure.rank > 0 for erasure in erasures.values())
            row |= {"layers_erased": layers_erased, "read_at_end": self._probe(parts, "read")["read"]}
        return Removal(row, parts[self._test].outputs(), control.outputs(), {}, erasures)

    def _fit_concept(self, parts: Parts, *, was_erased: bool) -> list[TokenFit]:
        """Fit the erasers.

        An earlier one hides the concept in the rows that fitted it, so others are then tested too.
        """
        fits = fit_tokens(parts[_FIT], self._labels[_FIT])
        if not was_erased:
            return fits
        unseen_fits = fit_tokens(parts[_PROBE_TRAIN], self._labels[_PROBE_TRAIN])
        return [
            TokenFit(fit.fitter, fit.holds_concept or unseen.holds_concept)
            for fit, unseen in zip(fits, unseen_fits, strict=True)
        ]


def _in_row_order(arrays: list[np.ndarray], masks: list[np.ndarray]) -> np.ndarray:
    """Join arrays that each hold the rows of one mask, in the order of the rows."""
    return np.concatenate(arrays)[np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))]
