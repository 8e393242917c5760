"""Units and whole probes, token by token. Each token's state is read as the pooled vector would be."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from core.analysis import Cell, Frozen, Tables, TaskJob
from core.costs import Work
from core.density import dimensions, units
from core.density.dimensions import REFERENCE_SIZE
from core.density.file_rows import TYPED
from core.density.saved_probe import Probe, load_probe
from core.density.spec import DensitySpec
from core.encoders import encode_task
from core.encoders.encode import unit_width_of
from core.storage import workspace

WHOLE_PROBE = -1
"""This stands for the dimension of a probe's trace."""
_TEXTS_A_UNIT, _TEXTS_A_PROBE = 3, 4


class TraceRequest(Frozen):
    """What a cell is to trace. With a `sentence`, the rows are all TYPED."""

    traces: tuple[tuple[int, int, int], ...]
    """Each is a row, a layer and a dimension."""
    probes: tuple[tuple[int, str], ...]
    """Each layer's stored probe."""
    sentence: str = ""


def cells(spec: DensitySpec, tables: Tables) -> list[Cell]:
    """Return the cells that trace units over tokens.

    They need the model again, so the residual stream gets them only with the option `sentence`.
    """
    found = []
    for job in spec.jobs():
        is_wanted = job.encoder.site != "residual" or spec.sentence
        if not is_wanted or job.encoder.family not in ("model", "untrained") or job.load().is_pair:
            continue
        of_job = {
            name: table[(table["task"] == job.task.name) & (table["encoder"] == job.encoder.name)]
            for name, table in tables.items()
        }
        probes = tuple(of_job["models"][["layer", "model"]].itertuples(index=False, name=None))
        traces = tuple(_examples(of_job))
        if not traces:
            continue
        requests = [TraceRequest(traces=traces, probes=probes)]
        if spec.sentence:
            described = dimensions.with_other_units(of_job)["values"][["layer", "dimension"]].to_numpy().tolist()
            every_unit = [*described, *((layer, WHOLE_PROBE) for layer, _ in probes)]
            typed = tuple(dict.fromkeys((TYPED, layer, dimension) for layer, dimension in every_unit))
            requests.append(TraceRequest(traces=typed, probes=probes, sentence=spec.sentence))
        found += [
            Cell(f"Tokens of {job.label}", compute, (job, request), name="traces", work=lambda: Work(seconds=1))
            for request in requests
        ]
    return found


def _examples(tables: Tables) -> Iterator[tuple[int, int, int]]:
    """Yield (row, layer, dimension) for the texts that excite each unit most, and for the probe's surest answers."""
    keys = ["layer", "dimension"]
    shown = pd.concat(
        [tables["units"][keys], tables["curve"][tables["curve"]["k"] <= REFERENCE_SIZE][keys]]
    ).drop_duplicates()
    extremes = dimensions.with_other_units(tables)["extremes"]
    highest = extremes[extremes["end"] == "highest"].groupby(keys).head(_TEXTS_A_UNIT).merge(shown)
    surest = tables["predictions"].sort_values("probability", ascending=False, kind="stable")
    surest = surest.drop_duplicates(["layer", "predicted"]).groupby("layer").head(_TEXTS_A_PROBE)
    if "predicted_score" in surest and surest["predicted_score"].notna().any():
        ordered = tables["predictions"].sort_values("predicted_score", ascending=False).groupby("layer")
        surest = pd.concat([ordered.head(_TEXTS_A_PROBE // 2), ordered.tail(_TEXTS_A_PROBE // 2)])
    for table in highest, surest.assign(dimension=WHOLE_PROBE):
        yield from table[["row", *keys]].itertuples(index=False, name=None)


def compute(job: TaskJob, request: TraceRequest) -> Tables:
    """Return the table `traces`, with a value for each token of each requested text and unit."""
    from core.encoders.transformer import TransformerEncoder

    task, width = job.load(), unit_width_of(job.encoder)
    layers = encode_task(task, job.encoder) if width > 1 else ()
    along = {layer: units.directions(task, vectors, width) for layer, vectors in layers}
    probes = {layer: load_probe(workspace("models") / key) for layer, key in request.probes}
    by_row = pd.DataFrame(request.traces, columns=["row", "layer", "dimension"]).groupby("row", sort=False)
    texts = [request.sentence if row == TYPED else task.rows["text"][row] for row, _ in by_row]
    parts = []
    for (row, of_row), (words, states, pooled) in zip(
        by_row, TransformerEncoder(job.encoder).by_token(texts), strict=True
    ):
        for layer, dimension in of_row[["layer", "dimension"]].itertuples(index=False):
            if layer not in states:
                continue
            if dimension == WHOLE_PROBE:
                label, values = for_its_answer(probes[layer], states[layer], pooled[layer])
            else:
                label, values = "", units.unit_values(states[layer], along.get(layer))[:, dimension]
            names = {**job.names(layer), "dimension": dimension, "row": row, "answer": label}
            parts.append(pd.DataFrame({**names, "token": words, "value": values.astype(float)}))
    return {"traces": pd.concat(parts, ignore_index=True)} if parts else {}


def for_its_answer(probe: Probe, states: np.ndarray, pooled: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the probe's answer for the whole text, and each token's logit for that answer.

    Under mean pooling, the tokens' logits average to the text's.
    """
    logits = probe.logits(np.vstack([pooled, states]))
    best = int(logits[:, 0].argmax())
    return probe.output_names[best], logits[best, 1:]
