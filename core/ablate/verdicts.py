"""The rules that turn a row of `effects` into a verdict on its concept."""

USED, UNUSED, NOT_REMOVED, ABSENT, UNCLEAR = "used", "present but not used", "not removed", "not present", "unclear"
_MAX_GAIN_LEFT = 1 / 2
_NEGLIGIBLE_COST = 1 / 6
_NEGLIGIBLE_READING = 1 / 3
_MAX_SHIFT_RATIO = 1.1


def is_gone(row: dict) -> bool:
    """Tell whether a fresh probe retains at most half of the first probe's gain over the base rate."""
    after, before = (row[name] - row["read_base"] for name in ("read_after", "read"))
    return bool(row["removed"] and after <= _MAX_GAIN_LEFT * before)


def is_absent(row: dict) -> bool:
    """Tell whether a probe's interval holds the base rate, and ends within a third of the way to a perfect score."""
    base = row["read_base"]
    return bool(row["read_low"] <= base and row["read_high"] <= base + _NEGLIGIBLE_READING * (1 - base))


def verdict(row: dict, gain: float) -> str:
    """Return the verdict for one removal. `gain` is the unchanged model's score minus the task's base rate."""
    if not row["read_signal"]:
        return ABSENT if is_absent(row) else UNCLEAR
    if row["excess_low"] > 0:
        # A control that does not move a token at all, such as a dead neuron, cannot be scaled up to match.
        return USED if row["moved"] <= _MAX_SHIFT_RATIO * row["random_moved"] else UNCLEAR
    if not is_gone(row):
        return NOT_REMOVED
    return UNUSED if row["cost_high"] <= _NEGLIGIBLE_COST * gain else UNCLEAR
