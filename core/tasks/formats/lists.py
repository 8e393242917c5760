"""Read and write a list in a cell. It may be spelled as JSON, Python or NumPy does."""

import ast
import json
import re
from contextlib import suppress

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}
"""The cells, in lower case, that say whether a label applies."""


def list_in(cell: str) -> list[str] | None:
    """Return the items of the list in a cell as texts, or None if the cell holds no flat list."""
    cell = "[]" if cell.strip() == "set()" else re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell.strip())
    ends, inside = cell[:1] + cell[-1:], cell[1:-1].strip()
    if ends not in ("[]", "()", "{}") or "…" in inside[:3]:
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(cell, parse_int=str, parse_float=str)
        is_flat = isinstance(items, list) and not any(isinstance(item, list | dict) for item in items)
        return [json.dumps(item) if not isinstance(item, str) else item for item in items] if is_flat else None
    if quoted := _QUOTED.findall(inside):
        with suppress(ValueError, SyntaxError):
            return None if _QUOTED.sub("", inside).strip(", \n") else list(map(ast.literal_eval, quoted))
        return None
    are_numbers = re.fullmatch(r"[\d\s.,-]+", inside)
    if not (ends == "[]" or are_numbers) or re.search(r"[\[\]{}]", inside):
        return None
    return [item.strip() for item in re.split(r"[\s,]+" if are_numbers else ",", inside) if item.strip()]


def as_list(items: list[str]) -> str:
    """Return the cell that holds these items, as JSON."""
    return json.dumps(items, ensure_ascii=False)
