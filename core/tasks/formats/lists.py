"""A list in a cell, as JSON, Python or NumPy writes it."""

import ast
import json
import re
from contextlib import suppress

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


def list_in(cell: str) -> list[str] | None:
    """The items as texts, or None where the cell holds no flat list."""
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
    return json.dumps(items, ensure_ascii=False)
