"""Controls runs of format 1."""

from typing import TYPE_CHECKING, Any

from core.warnings import WarningRecord

if TYPE_CHECKING:
    import pandas as pd

Fields = dict[str, Any]


def spec(fields: Fields) -> Fields:
    """Return the spec with today's options, at the values that the run was made with."""
    if isinstance(fields.get("seeds"), list):  # a list of seeds became a count
        fields["seeds"] = len(set(fields["seeds"]))
    return {"steps": [1024]} | fields


def tables(stored: dict[str, "pd.DataFrame"], fields: Fields) -> dict[str, "pd.DataFrame"]:
    """Return the tables with today's columns. `fields` is the spec as it was stored."""
    if "tasks" in stored and "label_type" not in stored["tasks"]:  # the first runs knew only classes
        stored["tasks"] = stored["tasks"].assign(label_type="classes")
    layers = stored.get("layers")
    if layers is not None and "compression" in layers and "uniform_compression" not in layers:
        layers = layers.rename(columns={"compression": "uniform_compression"})
        stored["layers"] = layers.assign(compression=layers["frequency_length"] / layers["description_length"])
    return stored


def warnings(fields: Fields) -> list[WarningRecord]:
    """Return a warning for each setting of the run that today's spec cannot hold."""
    seeds = sorted(set(fields["seeds"])) if isinstance(fields.get("seeds"), list) else []
    if seeds == list(range(len(seeds))):
        return []
    message = (
        f"This run's probes had the seeds {', '.join(map(str, seeds))}. The option is now a count, so a new run would "
        "use as many seeds, counted from 0."
    )
    return [WarningRecord(message, "setting_removed", caution=False)]
