"""The entries of stored tasks from format 1, which held each warning as its message alone."""

import re
from typing import Any

from core.warnings import WarningRecord

# Format 1 put what it cited from the data in quotation marks, except for the names of files.
_CITED = re.compile(r"""(?<!\w)['"“].*['"”]|(?<=of )[^:]+?\.\w{2,8}(?= )|^\S+\.\w{2,8}(?= )""", re.DOTALL)
_ROUTINE = re.compile(r"\(stratified, seed \d+\)|^Left out |^Skipped |^Merged |^The scores were binned| were not read")


def entry(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a stored task's entry in today's format, in which each warning is a record."""
    warnings = [_record(each).as_dict() if isinstance(each, str) else each for each in fields["warnings"]]
    return fields | {"warnings": warnings}


def _record(message: str) -> WarningRecord:
    """Recover the facts about a warning from its wording."""
    return WarningRecord(
        message, "earlier_release", caution=not _ROUTINE.search(message), cites=_CITED.findall(message)
    )
