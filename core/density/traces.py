"""Units and whole probes, token by token. Each token's state is read as the pooled vector would be."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from core.analysis import Cell, Frozen, Tables, TaskJob
from core.density import dimensions, units
from core.density.dimensions import USUAL_SIZE
from core.density.saved_probe import Probe, load_probe
from core.density.spec import DensitySpec
from core.encoders import encode_task
from core.encoders.encode import unit_width_of
from core.storage import workspace

WHOLE_PROBE = TYPED = -1
"""These stand for the dimension of a probe's trace, and for the row of the typed sentence."""
_TEXTS_A_UNIT, _TEXTS_A_PROBE = 3, 4


class Wanted(Frozen):
    traces: tuple[tuple[int, int, int], ...]
    """Each is a row, a layer and a dimension."""
    probes: tuple[tuple[int, str], ...]
    """Each layer's stored probe."""
    sentence: str = ""


def cells(spec: DensitySpec, tables: Tables) -> list[Cell]:
    """They need the model again, so the residual stream gets them only once a sentence is typed."""
    found = []
    for job in spec.jobs():
        is_wanted = job.encoder.site != "residual" or spec.sentence
        if not is_wanted or job.encoder.family not in ("model", "untrained") or job.load().is_pair:
            continue
        own = {
            name: each[(each["task"] == job.task.name) & (each["encoder"] == job.encoder.name)]
            for name, each in tables.items()
        }
        probes = tuple(own["models"][["layer", "model"]].itertuples(index=False, name=None))
        traces = tuple(_examples(own))
        typed = tuple(dict.fromkeys((TYPED, layer, dimension) for _, layer, dimension in traces))
        wanted = [Wanted(traces=traces, probes=probes)]
        wanted += [Wanted(traces=typed, probes=probes, sentence=spec.sentence)] if spec.sentence else []
        found += [Cell(f"Tokens of {job.label}", compute, (job, each), name="traces") for each in wanted if traces]
    return found


def _examples(own: Tables) -> Iterator[tuple[int, int, int]]:
    keys = ["layer", "dimension"]
    shown = pd.concat([own["units"][keys], own["curve"][own["curve"]["k"] <= USUAL_SIZE][keys]]).drop_duplicates()
    extremes = dimensions.with_other_units(own)["extremes"]
    highest = extremes[extremes["end"] == "highest"].groupby(keys).head(_TEXTS_A_UNIT).merge(shown)
    surest = own["predictions"].sort_values("probability", ascending=False, kind="stable")
    surest = surest.drop_duplicates(["layer", "predicted"]).groupby("layer").head(_TEXTS_A_PROBE)
    if "predicted_score" in surest and surest["predicted_score"].notna().any():
        ordered = own["predictions"].sort_values("predicted_score", ascending=False).groupby("layer")
        surest = pd.concat([ordered.head(_TEXTS_A_PROBE // 2), ordered.tail(_TEXTS_A_PROBE // 2)])
    for table in highest, surest.assign(dimension=WHOLE_PROBE):
        yield from table[["row", *keys]].itertuples(index=False, name=None)


def compute(job: TaskJob, wanted: Wanted) -> Tables:
    from core.encoders.transformer import TransformerEncoder

    task, width = job.load(), unit_width_of(job.encoder)
    layers = encode_task(task, job.encoder) if width > 1 else ()
    along = {layer: units.directions(task, vectors, width) for layer, vectors in layers}
    probes = {layer: load_probe(workspace("models") / key) for layer, key in wanted.probes}
    by_row = pd.DataFrame(wanted.traces, columns=["row", "layer", "dimension"]).groupby("row", sort=False)
    texts = [wanted.sentence if row == TYPED else task.rows["text"][row] for row, _ in by_row]
    parts = []
    for (row, own), (words, states, pooled) in zip(
        by_row, TransformerEncoder(job.encoder).by_token(texts), strict=True
    ):
        for layer, dimension in own[["layer", "dimension"]].itertuples(index=False):
            if layer not in states:
                continue
            if dimension == WHOLE_PROBE:
                label, values = _for_its_answer(probes[layer], states[layer], pooled[layer])
            else:
                label, values = "", units.one_value_each(states[layer], along.get(layer))[:, dimension]
            line = {**job.names(layer), "dimension": dimension, "row": row, "answer": label}
            parts.append(pd.DataFrame({**line, "token": words, "value": values.astype(float)}))
    return {"traces": pd.concat(parts, ignore_index=True)} if parts else {}


def _for_its_answer(probe: Probe, states: np.ndarray, pooled: np.ndarray) -> tuple[str, np.ndarray]:
    """The logit of the probe's answer for the whole text. Under mean pooling, the tokens' values average to it."""
    logits = probe._logits(np.vstack([pooled, states]))
    best = int(logits[:, 0].argmax())
    return probe.labels[best], logits[best, 1:]
