"""What a report says of each run. report.html lays it out, and escapes every text."""

import base64
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from core import __version__
from core.analysis.registry import figures_named
from core.errors import InputError
from core.figures.drawing import finding_of, in_every_view, tabs_of
from core.figures.export import cell_text, numeric_columns, table_csv, table_latex, to_csv
from core.figures.view import Block, Chart, Note, Number, Tab, Table, View
from core.figures.warnings import Warnings, warnings_of
from core.runs import Result
from core.runs.bundles import Runs, results_to_share
from core.storage import write_file

_SHOWN_ROWS = 100
_MOST_CELLS_ATTACHED = 50_000


def write_report(runs: Runs, out: str | Path, *, with_texts: bool = False) -> Path:
    """Write the report of runs, given by name or as results. Texts, labels and paths stay out unless `with_texts`."""
    return write_file(out, report_bytes(runs, with_texts=with_texts))


def report_bytes(runs: Runs, *, with_texts: bool = False) -> bytes:
    from jinja2 import Environment, StrictUndefined
    from plotly.offline import get_plotlyjs

    sections = [_section(result) for result in results_to_share(runs, with_texts=with_texts)]
    layout = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(layout)
    written = f"{datetime.now(UTC):%d %B %Y}"
    page = template.render(sections=sections, plotly=get_plotlyjs(), version=__version__, written=written)
    return page.encode(errors="replace")


def _section(result: Result) -> dict[str, Any]:
    figures, about = figures_named(result.spec.analysis), result.about
    try:
        findings = finding_of(result).splitlines()
        tabs = {tab.title: _blocks(result, tab) for tab in tabs_of(result) if tab.reported}
    except (KeyError, IndexError) as error:
        raise InputError(f"The tables of {result.run} lack a part ({error}). Run or export it again.") from error
    spec = json.dumps(result.spec.model_dump(mode="json"), indent=1, ensure_ascii=False)
    return {
        "name": result.run,
        "analysis": result.spec.analysis,
        "title": about.title or result.spec.title(),
        "date": f"{datetime.fromtimestamp(about.submitted, UTC):%d %B %Y}" if about.submitted else "",
        "cap": f"at most {cap:,} rows a split" if (cap := result.spec.max_rows) else "no cap on the rows",
        "findings": findings,
        "failures": about.failures,
        "warnings": _warnings(result),
        "tabs": {title: blocks for title, blocks in tabs.items() if blocks},
        "attached": {
            name: _link(to_csv(table), "text/csv")
            for name, table in result.tables.items()
            if table.size <= _MOST_CELLS_ATTACHED
        },
        "too_large": [name for name, table in result.tables.items() if table.size > _MOST_CELLS_ATTACHED],
        "method": figures.METHOD,
        "versions": about.versions,
        "with_texts": about.with_texts,
        "command": about.command,
        "spec": spec,
        "spec_link": _link(spec.encode(errors="replace"), "application/json"),
    }


def _warnings(result: Result) -> Warnings:
    """The analysis's own cautions stand beside the finding, as on its page."""
    figures = figures_named(result.spec.analysis)

    def own(view: View) -> list[str]:
        figures.first_line(view)  # it makes the choices that the cautions speak of
        return figures.cautions(view) if hasattr(figures, "cautions") else []

    return warnings_of(result, own=[each for _, found in in_every_view(result, own) for each in found])


def _blocks(result: Result, tab: Tab) -> list[dict[str, Any]]:
    """A tab for each of its choices. Each block stands once, and names the choices that it depends on."""
    found: dict[str, tuple[list[str], dict[str, Any]]] = {}
    for labels, blocks in in_every_view(result, lambda view: list(tab.draw(view))):
        for laid_out in filter(None, map(_block, blocks)):
            earlier, _ = found.get(key := json.dumps(laid_out), (labels, None))
            found[key] = [label for label in earlier if label in labels], laid_out
    above: list[str] = []
    for labels, block in found.values():
        if labels and "name" in block:
            unnamed = [label for label in labels if label not in re.split(": | on ", block["title"])]
            block["title"] += f": {' · '.join(unnamed)}" * bool(unnamed)
        elif labels and labels != above and not all(label in block["text"] for label in labels):
            # A note would otherwise seem to be about the figure above it.
            block["lead"] = f"{' · '.join(labels)}. {block['lead']}"
        above = labels or above
    return [block for _, block in found.values()]


def _block(block: Block) -> dict[str, Any] | None:
    match block:
        case Chart(name, title, figure, _, caption):
            figure.layout.template = "plotly_white"  # inside the dashboard, the default is one of placeholder colours
            return {"name": name, "title": title, "caption": caption, "figure": json.loads(figure.to_json())}
        case Table(name, title, data, _, caption):
            columns = block.shown()
            forms, rows = [each.form for each in columns.values()], data[list(columns)].head(_SHOWN_ROWS)
            is_small = data.size <= _MOST_CELLS_ATTACHED
            return {
                "name": name,
                "title": title,
                "caption": caption,
                "columns": [each.title for each in columns.values()],
                "numeric": numeric_columns(rows),
                "rows": [list(map(cell_text, row, forms)) for row in rows.itertuples(index=False, name=None)],
                "more": len(data) - len(rows),
                "csv": is_small and _link(table_csv(block), "text/csv"),
                "latex": is_small and _link(table_latex(block), "application/x-tex"),
            }
        case Number(title, value, interval):
            return {"lead": f"{title}:", "text": value + f" ({interval})" * bool(interval), "style": "text"}
        case Note(text, style, lead) if style not in ("heading", "hint"):
            return {"lead": lead, "text": text, "style": style}
    return None


def _link(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
