"""What a line of effects says about its concept."""

USED, UNUSED, NOT_REMOVED, ABSENT, UNCLEAR = "used", "present but not used", "not removed", "not present", "unclear"
_MOST_LEFT = 0.5
_MOST_AT_STAKE = 1 / 6


def is_gone(line: dict) -> bool:
    """Whether a fresh probe keeps no more than half of the first one's gain."""
    left, gain = (line[name] - line["read_base"] for name in ("read_after", "read"))
    return bool(line["removed"] and left <= _MOST_LEFT * gain)


def verdict(line: dict, gain: float) -> str:
    """`gain` is what the untouched model scores above the base rate."""
    if not line["read_signal"]:
        return UNCLEAR if line["read_low"] > line["read_base"] else ABSENT
    if min(line["cost_low"], line["excess_low"]) > 0:
        return USED
    if not is_gone(line):
        return NOT_REMOVED
    return UNUSED if min(line["cost_high"], line["excess_high"]) <= _MOST_AT_STAKE * gain else UNCLEAR
