"""From the cells' tables to the tables of a result."""

import pandas as pd

from core.analysis import Tables, joined
from core.errors import InputError
from core.transfer import evaluation, plan, profile
from core.transfer.measured import as_trainings
from core.transfer.methods import TUNED_GAIN
from core.transfer.potential import potential
from core.transfer.spec import LSTM, TransferSpec
from core.transfer.tuning_jobs import PredictionJob
from core.transfer.vector_scores import score_lines
from core.warnings import warn

OWN_RESULTS = "your own results"
_OVERRUN = 1.25


def _sets(spec: TransferSpec, tables: Tables) -> pd.DataFrame:
    """Each task's condensed set, as a source and as a target."""
    profiles, lines = profile.profiles_in(tables), []
    for role, refs, cap in ("source", spec.source_refs(), 0), ("target", spec.target_refs(), spec.target_rows or 0):
        for line in tables["profiles"].drop(columns="packed").to_dict("records") if profiles else ():
            if line.pop("cap") == cap and line["task"] in {ref.name for ref in refs}:
                dimensions = profiles[line["task"], line["encoder"], cap].dimensions
                lines.append({"role": role, **line, "dimensions": " ".join(map(str, dimensions))})
    return pd.DataFrame(lines).rename(columns={"size": "cfs_size"})


def _lost_sources(spec: TransferSpec, tables: Tables) -> Tables:
    """A source that failed or diverged gets a line for each target, so that it is explained in its place."""
    if all((tables[name]["status"] == "finished").all() for name in ("tuning", "pretraining") if name in tables):
        return {}
    outcome, scores, trainings = plan.outcomes(tables), [], []
    for job in *plan.prediction_jobs(spec), *plan.check_jobs(spec):
        if not job.source or (line := outcome(job.source)).get("status", "finished") == "finished":
            continue
        names = {"source": line["source"], "target": job.task.name}
        if isinstance(job, PredictionJob):
            scores += score_lines({TUNED_GAIN: line["note"]}, **names, encoder=job.model.name)
        else:
            trainings.append({**names, "seed": line["seed"], "status": line["status"], "epochs": 0})
    return {"tuned_scores": pd.DataFrame(scores), "trainings": pd.DataFrame(trainings)}


def _trainings(spec: TransferSpec, tables: Tables) -> Tables:
    """Our own trainings, and the user's results for the other targets. `checked_on` says which a line is."""
    parts = []
    if spec.check and "score" in tables.get("trainings", ()):
        parts.append(tables["trainings"].assign(checked_on=spec.check.model.name if spec.check.model else LSTM))
    if spec.measured:
        given, trained = as_trainings(spec), [ref.name for ref in spec.checked_refs()]
        if len(unused := given["target"][given["target"].isin(trained)]):
            warn(f"{unused.iloc[0]} is checked by training here, so your own results for it are not shown.")
        parts.append(given[~given["target"].isin(trained)].assign(checked_on=OWN_RESULTS))
    return joined({"trainings": part} for part in parts)


def _shared_texts(spec: TransferSpec, shared: pd.DataFrame) -> pd.DataFrame:
    """`left_out` says whether every training of the run did without the shared rows."""
    left_out = bool(spec.check.draws if spec.check else spec.tune) and not spec.keep_shared
    effect = "Tuning leaves such rows out of the source." if left_out else "This may flatter the source."
    for line in shared.itertuples():
        warn(
            f"{line.source} and {line.target} share texts: {line.rows:,} of the rows of {line.target} "
            f"({line.held_out_rows:,} in dev or test) have a text in the training rows of {line.source}. {effect}"
        )
    return shared.assign(left_out=left_out)


def combine(spec: TransferSpec, tables: Tables) -> Tables:
    tables = joined([tables, _lost_sources(spec, tables)])
    predicted = potential(spec, tables)
    if predicted.empty:
        causes = tables["tuning"]["note"].unique() if "tuning" in tables else []
        raise InputError(
            " ".join([*causes, "No source and target could be compared on one encoder. Give two tasks that can."])
        )
    result = {"potential": predicted, "sets": _sets(spec, tables), **_trainings(spec, tables)}
    if "trainings" in result:
        # A search trains the sources that it predicts to be best, so it is no fair test of any prediction.
        unscored = [ref.name for ref in spec.checked_refs() if spec.minutes]
        scored = predicted[~predicted["target"].isin(unscored)]
        result |= evaluation.judged(result["trainings"], scored, tables.get("hits"))
    if "shared_texts" in tables:
        result["shared_texts"] = _shared_texts(spec, tables["shared_texts"])
    minutes = tables["times"]["seconds"].sum() / 60 if "times" in tables else 0
    if spec.minutes and minutes > _OVERRUN * spec.minutes:
        warn(
            f"The search took {minutes:.1f} minutes of work, counting sources that earlier runs tuned. It always tunes "
            "every source and trains at least one. Name fewer sources, or lower --target-rows."
        )
    if "tuning" in tables:
        result["tuning"] = tables["tuning"].drop(columns="key")
    return joined([result, {name: tables[name] for name in ("pretraining", "models") if name in tables}])
