"""A training's log as tidy tables."""

from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables


def log_tables(log: list[dict[str, Any]], names: dict[str, object]) -> Tables:
    """`names` are the columns that tell this training from others."""
    lines: dict[str, list[dict[str, Any]]] = {"losses": [], "dev": [], "weights": [], "flows": []}
    for entry in log:
        where = {**names, "step": entry["step"]}
        lines["losses"] += [{**where, "term": term, "loss": loss} for term, loss in entry["losses"].items()]
        if "held_out" in entry:
            lines["dev"].append({**where, "dev_score": entry["held_out"]["score"]})
        for model, weights in zip(("teacher", "student"), entry.get("weights", ()), strict=False):
            lines["weights"] += [{**where, "model": model, "layer": i, "weight": w} for i, w in enumerate(weights, 1)]
        for kind, (distances, flow) in entry.get("matrices", {}).items():
            for (i, j), distance in np.ndenumerate(distances):
                link = {"teacher_layer": i + 1, "student_layer": j + 1, "distance": distance, "flow": flow[i][j]}
                lines["flows"].append({**where, "kind": kind, **link})
    return {name: pd.DataFrame(each) for name, each in lines.items() if each}
