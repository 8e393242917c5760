"""What a line of effects says about its concept."""

USED, UNUSED, NOT_REMOVED, ABSENT = "used", "present but not used", "not removed", "not present"
_MOST_LEFT = 0.5


def is_gone(line: dict) -> bool:
    """Whether a fresh probe keeps no more than half of the first one's gain."""
    return bool(line["read_after"] - line["read_base"] <= _MOST_LEFT * (line["read"] - line["read_base"]))


def verdict(line: dict) -> str:
    if not line["read_signal"]:
        return ABSENT
    if min(line["cost_low"], line["excess_low"]) > 0:
        return USED
    return UNUSED if is_gone(line) else NOT_REMOVED
