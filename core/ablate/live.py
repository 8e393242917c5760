"""Answer a typed text before and after one of a run's removals."""

from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from core import live
from core.ablate.analysis import effects_cell
from core.ablate.findings import removal_name
from core.ablate.spec import AblateSpec
from core.analysis import Tables
from core.density.predictions import answers
from core.encoders import Encoder
from core.encoders.sites import Site
from core.errors import InputError
from core.example_files import list_examples
from core.figures.view import Block, Note, Number, part
from core.runs import Result

if TYPE_CHECKING:
    from core.ablate.network import Network


def why_no_answer(result: Result) -> str | None:
    """Say why a result cannot answer a typed text, or return None if it can."""
    if "removals" in result.tables or (result.run in list_examples() and "texts" in result.tables):
        return None
    return "This result does not hold its fitted removals, so it cannot answer a typed text. A new run does."


def _with_fitted_removals(result: Result) -> Tables:
    """Return tables that hold `removals` and `head`. An example ships no weights, so its own are fitted again."""
    if "removals" in result.tables:
        return result.tables
    cell = effects_cell(cast(AblateSpec, result.spec))
    return live.loaded(("ablate", result.run), lambda: cell.compute(*cell.arguments))


def _load_network(model: Encoder, has_own_head: bool, max_length: int, site: Site) -> "Network":
    from core.ablate.network import Network  # late, since it needs torch
    from core.training.classifier import Classifier

    if has_own_head:
        return Network(Classifier.fine_tuned(model, max_length), site)
    return Network(Classifier.pooled(model, max_length=max_length, pooling=model.pooling), site)


def before_and_after(result: Result, layer: int, method: str, *texts: str) -> pd.DataFrame:
    """Return the model's answer to a text without a removal and with it.

    Args:
        result: A run of Ablate.
        layer: The layer of the removal.
        method: Its method, "erase" or "units".
        texts: One text, or the two of a pair.

    Returns:
        The rows "before" and "after", with `predicted` and `is_truncated`. Classes also have `probability`.
    """
    from scipy.special import expit, softmax

    from core.ablate import fitted
    from core.ablate.states import TokenStates

    problem = why_no_answer(result)
    if problem:
        raise InputError(problem)
    spec, tables = cast(AblateSpec, result.spec), _with_fitted_removals(result)
    about, head, rows = tables["tasks"].iloc[0], tables["head"], tables["removals"]
    changes = fitted.read_removal(rows[(rows["layer"] == layer) & (rows["method"] == method)])
    if not changes:
        raise InputError(f"This run has no removal '{method}' at layer {layer}. Pick one that it has.")
    assert spec.model is not None
    settings = spec.model, about["head"] == "classifier", int(about["max_length"]), spec.site
    network = live.loaded(("ablate", *settings), partial(_load_network, *settings))

    states = TokenStates.embed(network, [texts]).at_layer(layer if method == "erase" else layer - 1)
    before = states.outputs()
    for at_layer, change in changes.items():
        states = states.at_layer(at_layer).changed(change) if method == "erase" else states.next_layer(change)
    means = fitted.apply_head(head, np.vstack([before, states.outputs()]))
    if about["label_type"] != "scores":
        means = softmax(means, axis=1) if about["label_type"] == "classes" else expit(means)
    table = answers(means, head["label"].tolist(), about["label_type"]).set_axis(["before", "after"])
    return table.assign(is_truncated=network.classifier.tokenize([texts]).is_truncated[0])


def answer(result: Result, layer: int, method: str, *texts: str) -> list[Block]:
    """Return the blocks that show `before_and_after`."""
    spec, table = cast(AblateSpec, result.spec), before_and_after(result, layer, method, *texts)
    row = part({"effects": result.tables["effects"]}, layer=layer, method=method)["effects"].iloc[0].to_dict()
    titles = "Before", f"After {removal_name(row, spec.site, scrub=spec.scrub)}"
    label_type = result.tables["tasks"]["label_type"].iloc[0]
    blocks: list[Block] = []
    for title, each in zip(titles, table.to_dict("records"), strict=True):
        if label_type == "scores":
            blocks.append(Number(title, f"{each['predicted']:.3g}"))
        elif label_type == "classes":
            blocks.append(Number(title, f"{each['predicted']}, {each['probability']:.0%}"))
        else:
            blocks.append(Number(title, each["predicted"]))
    if not row["removed"]:
        blocks.append(Note("Nothing was removed at this layer, since too few rows show the concept.", "caption"))
    if table["is_truncated"].any():
        blocks.append(Note("The text is longer than the run read, so its end was left out.", "caption"))
    return blocks
