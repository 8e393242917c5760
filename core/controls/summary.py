"""From every probe's figures to the picks, the layers and the agreement of the criteria."""

from itertools import combinations

import numpy as np
import pandas as pd

from core.analysis import Tables, joined
from core.probes.correlation import spearman
from core.probes.statistics import bootstrap_counts, with_interval
from core.warnings import warn

KEYS = ["task", "encoder", "layer"]
LOSS = "cross_entropy"
# Information gain is the bound plus the control's excess over H(T). Beyond these, the excess is worth a warning.
_FLATTERING_BITS, _FLATTERING_SHARE = 0.02, 0.05
CRITERIA = ("selectivity", "t_ent", "f_acc", "information_gain")
RUN_COLUMNS = ["kind", "depth", "width", "seed", "train_size", "dropout", "learning_rate", "weight_decay"]
_FIGURES = [name + end for name in ("accuracy", LOSS, *CRITERIA, "mi_bound") for end in ("", "_low", "_high")]
MIN_RUNS = 5


def is_flattered(probes: pd.DataFrame) -> pd.Series:
    """Whether a good part of the information gain is only the control doing worse than the label frequencies."""
    excess, has_bound = probes["control_excess"], probes["mi_bound"].notna()
    return (excess > _FLATTERING_BITS) & (excess > _FLATTERING_SHARE * probes["information_gain"]) & has_bound


def picks(probes: pd.DataFrame) -> pd.DataFrame:
    """The probe that each criterion picks on dev, with its test figures. A tie goes to the lower dev loss."""
    sound = probes[~probes["diverged"]].sort_values(["dev_cross_entropy", "parameters", "steps"])
    if sound.empty:
        return pd.DataFrame()
    best = {LOSS: sound.index[0], **{name: sound[f"dev_{name}"].round(9).idxmax() for name in CRITERIA}}
    picked = sound.loc[
        list(best.values()), ["probe", *_FIGURES, "control_excess", "flattered", *sound.filter(["spearman"])]
    ]
    return picked.assign(criterion=list(best))[["criterion", *picked.columns]]


def with_compression(layers: pd.DataFrame) -> pd.DataFrame:
    """Against a code that knows only the labels' frequencies, noise gives 1. Format 1 stored the uniform ratio."""
    if "description_length" not in layers:
        return layers
    return layers.assign(
        compression=layers["frequency_length"] / layers["description_length"],
        uniform_compression=layers["uniform_length"] / layers["description_length"],
    )


def summarise(tables: Tables, *, seed: int) -> Tables:
    if "criteria" not in tables or "tasks" not in tables:
        return tables
    criteria = tables["criteria"].assign(flattered=is_flattered)
    parts = []
    for key, probes in criteria.groupby(KEYS, sort=False):
        names = dict(zip(KEYS, key, strict=True))
        picked = picks(probes)
        layer = pd.DataFrame([{"probes": len(probes), "diverged": probes["diverged"].sum()}])
        if len(picked):
            layer = layer.join(picked.head(1).drop(columns="criterion").reset_index(drop=True))
        found = {"layers": layer, "picks": picked, "agreement": spearman_table(probes, seed=seed)}
        parts.append({name: table.assign(**names)[[*KEYS, *table.columns]] for name, table in found.items()})
    found = joined(parts)
    found["layers"] = found["layers"].merge(tables["tasks"][["task", "encoder", "base_rate", "label_entropy"]])
    if "codes" in tables:
        found["layers"] = with_compression(found["layers"].merge(tables["codes"], on=KEYS, how="left"))
    _warn_of_oddities(criteria, found.get("picks"))
    return {**found, "criteria": criteria, **{name: tables[name] for name in ("fits", "controls", "tasks")}}


def _warn_of_oddities(criteria: pd.DataFrame, picked: pd.DataFrame | None) -> None:
    if count := int(criteria["diverged"].sum()):
        warn(
            f"{count:,} of {len(criteria):,} probes diverged, or one of their two controls did. They are marked, and "
            "left out of picks and correlations. Lower the learning rate."
        )
    if picked is not None and (flattered := picked[picked["flattered"] & (picked["information_gain"] > 0)]).size:
        worst = flattered.loc[flattered["control_excess"].idxmax()]
        warn(
            f"Information gain flatters some picked probes: on {worst['task']}, {worst['control_excess']:.2f} of "
            f"{worst['information_gain']:.2f} bits are only the control doing worse than the label frequencies. "
            f"Quote the lower bound on mutual information, {worst['mi_bound']:.2f} bits for that probe."
        )


def spearman_table(probes: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Spearman's rho of each pair of criteria on test, from the lines of `criteria` for one task, encoder and layer.

    The checkpoints of one training run are not independent, so intervals resample whole runs. `lead` is how far the
    correlation of selectivity with information gain lies above the pair's own.
    """
    sound = probes[~probes["diverged"]]
    runs = sound.groupby(RUN_COLUMNS).ngroup().to_numpy()
    if (count := len(set(runs))) < MIN_RUNS:
        return pd.DataFrame()
    # Equal differences of accuracies must tie, whatever rounding made of them.
    columns = sound[list(CRITERIA)].round(9).to_numpy(dtype=float).T
    resampled = np.concatenate([spearman(columns, counts) for counts in bootstrap_counts(len(runs), runs, seed=seed)])
    whole = spearman(columns, np.ones((1, len(runs))))[0]
    lines = [
        {"first": CRITERIA[a], "second": CRITERIA[b]}
        | with_interval("spearman", whole[a, b], resampled[:, a, b])
        | with_interval("lead", whole[0, 3] - whole[a, b], resampled[:, 0, 3] - resampled[:, a, b])
        for a, b in combinations(range(len(CRITERIA)), 2)
    ]
    return pd.DataFrame(lines).assign(probes=len(sound), runs=count, diverged=len(probes) - len(sound))
