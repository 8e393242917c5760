"""What a report says of each run. report.html lays it out, and escapes every text."""

import base64
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from core import __version__
from core.errors import InputError
from core.figures import figures_of
from core.figures.export import cell_text, column_title, numeric_columns, to_csv, to_latex
from core.figures.shapes import Plate
from core.runs import Result
from core.runs.bundles import Runs, results_to_share
from core.storage import write_file

_SHOWN_ROWS = 300
_MOST_CELLS_ATTACHED = 50_000


def write_report(runs: Runs, out: str | Path, *, with_texts: bool = False) -> Path:
    """Of runs given by name or as results. Texts, labels and paths stay out unless `with_texts`."""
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
    figures, about = figures_of(result.spec.analysis), result.about
    try:
        findings = figures.finding(result.tables).splitlines()
        plates, tables = figures.gallery(result.tables), figures.headline(result.tables)
    except (KeyError, IndexError) as error:
        raise InputError(f"The tables of {result.run} lack a part ({error}). Run or export it again.") from error
    spec = json.dumps(result.spec.model_dump(mode="json"), indent=1, ensure_ascii=False)
    return {
        "name": result.run,
        "analysis": result.spec.analysis,
        "title": about.title or result.spec.title(),
        "date": f"{datetime.fromtimestamp(about.submitted, UTC):%d %B %Y}" if about.submitted else "",
        "findings": findings,
        "failures": about.failures,
        "warnings": [warning for warning in result.warnings if warning not in about.failures],
        "plates": list(map(_plate, plates)),
        "tables": list(map(_table, tables)),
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


def _plate(plate: Plate) -> dict[str, Any]:
    plate.figure.layout.template = "plotly_white"  # inside the dashboard, the default is one of placeholder colours
    return {"title": plate.title, "caption": plate.caption, "figure": json.loads(plate.figure.to_json())}


def _table(table: pd.DataFrame) -> dict[str, Any]:
    titled = table.rename(columns=column_title)
    return {
        "columns": list(titled.columns),
        "numeric": numeric_columns(table),
        "rows": [list(map(cell_text, row)) for row in table.head(_SHOWN_ROWS).itertuples(index=False, name=None)],
        "more": max(0, len(table) - _SHOWN_ROWS),
        "csv": _link(to_csv(table), "text/csv"),
        "latex": _link(to_latex(titled), "application/x-tex"),
    }


def _link(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
