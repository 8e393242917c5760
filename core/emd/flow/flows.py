"""From measured distances to flows, weights and costs. Quick, and free of torch, so a page can redraw with it."""

from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables, joined
from core.emd.flow.spec import WeightOptions
from core.emd.tables import matrix
from core.emd.transport import Weights, checked_weights, learned_weights, mean_cost, one_to_one, solve_flow
from core.probes.statistics import jackknife_deviations, jackknife_margin

_REDRAWS = 100
_MEASURED = ["task", "kind", "teacher_layer", "student_layer", "distance"]


def with_weights(tables: Tables, options: WeightOptions, *, seed: int = 0) -> Tables:
    """`tables` with its `flow`, `costs` and `weights` solved anew from its distances."""
    parts = []
    for task, lines in tables["flow"][_MEASURED].groupby("task", sort=False):
        kinds = dict(list(lines.sort_values(_MEASURED[2:4]).groupby("kind", sort=False)))
        weights = _weights([matrix(each, "distance") for each in kinds.values()], options)
        for model, values in weights._asdict().items():
            layers = np.arange(len(values)) + 1
            parts.append({"weights": pd.DataFrame({"task": task, "model": model, "layer": layers, "weight": values})})
        for kind in sorted(kinds, reverse=True):
            parts.append(_solved(kinds[kind], _left_out(tables, task, kind), weights, seed))
    solved = joined(parts)
    return {name: solved[name] for name in ("flow", "costs", "weights")} | {
        name: table for name, table in tables.items() if name not in solved
    }


def _weights(distances: list[np.ndarray], options: WeightOptions) -> Weights:
    if options.weights == "cost_attention":
        return learned_weights(distances, updates=options.updates, normalisation=options.normalisation, tau=options.tau)
    rows, columns = distances[0].shape
    return Weights(
        checked_weights(options.teacher_weights, rows, "teacher"),
        checked_weights(options.student_weights, columns, "student"),
    )


def _left_out(tables: Tables, task: object, kind: object) -> np.ndarray | None:
    """The distances with each group of texts left out in turn, as (groups, M, N). A single text has none."""
    table = tables.get("jackknife")
    if table is None or (lines := table[(table["task"] == task) & (table["kind"] == kind)]).empty:
        return None
    axes = ["left_out", "teacher_layer", "student_layer"]
    return lines.sort_values(axes)["distance"].to_numpy().reshape(lines[axes].max().tolist())


def _solved(lines: pd.DataFrame, left_out: np.ndarray | None, weights: Weights, seed: int) -> Tables:
    distances = matrix(lines, "distance")
    flow = solve_flow(distances, *weights)
    margin = np.nan if left_out is None else jackknife_margin(left_out).ravel()
    links = lines.assign(
        flow=flow.ravel(),
        distance_low=(lines["distance"] - margin).clip(lower=0),
        distance_high=lines["distance"] + margin,
        support=np.nan if left_out is None else _support(distances, left_out, weights, seed).ravel(),
    )
    # "even" sends every layer to every layer: what moving the same weights costs with no correspondence at all.
    mappings = {"emd": flow, **one_to_one(*flow.shape), "even": np.outer(*weights)}
    costs: list[dict[str, Any]] = []
    for name, plan in mappings.items():
        cost, emd = float(mean_cost(plan, distances)), float(mean_cost(flow, distances))
        spread = gap_spread = np.nan
        if left_out is not None:
            spread = float(jackknife_margin(mean_cost(plan, left_out)))
            gap_spread = float(jackknife_margin(mean_cost(plan, left_out) - mean_cost(flow, left_out)))
        costs.append(
            {"task": lines["task"].iloc[0], "kind": lines["kind"].iloc[0], "mapping": name, "cost": cost}
            | {"cost_low": np.maximum(cost - spread, 0), "cost_high": cost + spread, "above_emd": cost - emd}
            | {"above_emd_low": cost - emd - gap_spread, "above_emd_high": cost - emd + gap_spread}
        )
    return {"flow": links, "costs": pd.DataFrame(costs)}


def _support(distances: np.ndarray, left_out: np.ndarray, weights: Weights, seed: int) -> np.ndarray:
    """How often each link carries flow when the distances are redrawn with the jackknife's covariance."""
    noise = np.random.default_rng(seed).standard_normal((_REDRAWS, len(left_out)))
    redrawn = distances + np.tensordot(noise, jackknife_deviations(left_out), axes=1)
    return np.mean([solve_flow(each, *weights) > 0 for each in redrawn], axis=0)
