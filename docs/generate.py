"""Write all that is derived: the docs' option tables, the API page, the editors' stub and the examples' pictures.

python -m docs.generate
"""

import inspect
import re
import subprocess
import sys
import textwrap
from importlib import import_module
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from core.ablate.saved_eraser import Eraser, load_eraser
from core.analysis import Spec
from core.analysis.options import Option, options_of
from core.analysis.registry import ANALYSES, spec_named
from core.api.calls import RunOptions, data_option
from core.api.functions import documentation, keywords
from core.api.result import Result, load_result
from core.density import Probe, load_probe
from core.encoders import Encoder
from core.example_files import list_examples, thumbnail_file
from core.figures.drawing import chart_named
from core.figures.pdf.layout import redrawn
from core.figures.pdf.paper import paper_style
from core.figures.thumbnails import thumbnail
from core.runs.examples import load_example
from core.stories import StoryColumns
from core.tasks import ReadOptions

ROOT = Path(__file__).parents[1]
_TABLE = re.compile(r"(<!-- options: (\w+) -->\n).*?(<!-- end of options -->)", re.DOTALL)
_SHARED: dict[str, Any] = {"reading": ReadOptions, "story_columns": StoryColumns, "running": RunOptions}
_PACKAGES = "tasks encoders analysis density compare transfer controls ablate emd stories runs report"
_STUB = """# Written by `make docs` from the analyses' specs, so that editors can complete the keywords.
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from core import InputError as InputError
from core import __version__ as __version__
from core.ablate.saved_eraser import Eraser as Eraser
from core.ablate.saved_eraser import load_eraser as load_eraser
from core.api.result import Result as Result
from core.api.result import load_result as load_result
from core.density.saved_probe import Probe as Probe
from core.density.saved_probe import load_probe as load_probe
"""
_API = """# Python reference

`make docs` writes this page from the code. [Command line and Python](scripting.md) is the introduction. Every name here
keeps working in later versions, and all other names are internal.

## encoderscope

Each analysis takes `data` and keywords, and returns a `Result`. Bad input raises `InputError`, a `ValueError`.

| Function | Question | Keywords |
| --- | --- | --- |
"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def option_table(name: str) -> str:
    if name in _SHARED:
        options, published = options_of(_SHARED[name]), {}
    else:
        kind = spec_named(name)
        options = {each.name: each for each in kind.options().values() if each != data_option(kind)}
        owners = {"": kind, **kind.parts}
        published = {
            n: owners[o.part].published[o.field] for n, o in options.items() if o.field in owners[o.part].published
        }
    table = _row("Option", "Default", "Meaning") + _row("---", "---", "---")
    for each in options.values():
        default = "inferred" if name in ("reading", "story_columns") else each.in_words(each.default)
        if each.name in published:
            default += f" (published: {each.in_words(published[each.name])})"
        table += _row(f"`{each.flag}`", default, each.help + f" It takes {each.allowed()}." * bool(each.allowed()))
    return table


def _annotation(option: Option) -> str:
    names = {int: "int", float: "float", bool: "bool", str: "str", Path: "str | Path"}
    one = f"Literal[{', '.join(map(repr, option.choices))}]" if option.choices else names.get(option.type, "Any")
    one = "Any" if option.type is Encoder else one  # a loaded model or a function will do
    one = "int | str" if option.name == "layer" else one
    arms = [one, *(["str"] * option.is_number + [f"Sequence[{one}]"]) * option.many]
    arms += ["Literal['all', 'none']"] * bool(option.many and option.choices) + ["None"] * option.optional
    return "Any" if one == "Any" else " | ".join(arms)


def _function_stub(name: str, kind: type[Spec]) -> str:
    parameters = ", ".join(f"{each.name}: {_annotation(each)} = ..." for each in keywords(kind).values())
    about = f'    """{kind.page.question}\n\n{_wrapped(kind)}\n    """\n'
    return f"def {name}(data: Any = ..., *, {parameters}) -> Result:\n{about}"


def _wrapped(kind: type[Spec]) -> str:
    lines = documentation(kind).replace("\\", "\\\\").splitlines()[2:]
    indents = ["    " * (1 + line.startswith(" ")) for line in lines]
    return "\n".join(
        textwrap.fill(line.strip(), 116, initial_indent=i, subsequent_indent=i)
        for line, i in zip(lines, indents, strict=True)
    )


def stub() -> str:
    text = _STUB + "".join(_function_stub(name, spec_named(name)) for name in ANALYSES)
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "encoderscope/__init__.pyi"]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True, cwd=ROOT).stdout


def _entry(name: str, value: Any) -> str:
    """A function's parameters without their types, and the first paragraph of its docstring."""
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
        name += re.sub(r"<[^>]*>", "...", str(signature.replace(parameters=bare, return_annotation=signature.empty)))
    if isinstance(value, str | tuple):
        return _row(f"`{name}`", f"`{value!r}`")
    about = (value.__doc__ or "") if getattr(value, "__module__", "").startswith(("core", "functools")) else ""
    if about.startswith(f"{name}("):  # what a dataclass without a docstring says
        about = "It has " + ", ".join(f"`{field}`" for field in value.__dataclass_fields__) + "."
    about = "A dict of pandas data frames, by name." if name == "Tables" else about
    return _row(f"`{name}`", " ".join(about.split("\n\n")[0].split()))


def api_page() -> str:
    page, head = _API, _row("Name", "Meaning") + _row("---", "---")
    for name in ANALYSES:
        reading = "stories.md#files" if name == "stories" else "tasks.md#options"
        page += _row(
            f"`{name}(data, ...)`",
            spec_named(name).page.question,
            f"[its options]({name}.md#options), [reading]({reading})",
        )
    page += "\n" + head + _entry("load_result", load_result) + _entry("Result", Result)
    page += "".join(
        _entry(f"Result.{name}", vars(Result)[name]) for name in ("finding", "figures", "figure", "pdf", "report")
    )
    page += _entry("load_probe", load_probe) + _entry("Probe", Probe)
    page += "".join(_entry(f"Probe.{name}", vars(Probe)[name]) for name in ("predict", "predict_proba", "predict_file"))
    page += _entry("load_eraser", load_eraser) + _entry("Eraser", Eraser)
    for package in map(import_module, (f"core.{name}" for name in _PACKAGES.split())):
        page += f"\n## {package.__name__}\n\n{package.__doc__}\n\n{head}"
        page += "".join(_entry(name, getattr(package, name)) for name in package.__all__)
    return page


def generated() -> dict[Path, str]:
    """What each file should hold."""
    files = {ROOT / "encoderscope" / "__init__.pyi": stub(), ROOT / "docs" / "api.md": api_page()}
    for page in (ROOT / "docs").glob("*.md"):
        if _TABLE.search(text := page.read_text(encoding="utf-8")):
            files[page] = _TABLE.sub(lambda found: found[1] + option_table(found[2]) + found[3], text)
    return files


def draw_picture(figure: go.Figure, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with paper_style():
        drawn = redrawn(figure)
        drawn.set_figwidth(max(drawn.get_figwidth(), 5))
        drawn.savefig(path, dpi=150, metadata={"Software": None})


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8", newline="\n")
    for analysis in ANALYSES:
        for example in list(list_examples(analysis))[:1]:
            thumbnail_file(example).write_bytes(thumbnail(result := load_example(example)))
            draw_picture(chart_named(result).figure, ROOT / "docs" / "pictures" / f"{analysis}.png")
