"""Links that were copied from the address bar of commit d4f9d98 still open their run."""

import json
import zipfile
from pathlib import Path

import pytest

from core.figures.drawing import tabs_of
from core.runs import examples

RELEASED = Path(__file__).parents[1] / "released" / "format_1_final"
RUNS = json.loads((RELEASED / "expected.json").read_text())["runs"]
# By analysis: the page, and choices that it had then. Several of these tabs, choices and options have gone since.
LINKS = {
    "ablate": ("Ablate", {"tab": "Flipped rows", "method": "units"}),
    "compare": ("Compare", {"tab": "More labels?", "against": "bytes"}),
    "controls": ("Controls", {"tab": "A known truth", "width": "0", "rows": "1000"}),
    "density": ("Density", {"tab": "Stability", "reading": "ratio", "density_log": "false"}),
    "distil": ("Distil", {"tab": "The flow, step by step", "step": "0"}),
    "flow": ("Layer_flow", {"tab": "Layer by layer", "kind": "attention"}),
    "stories": ("Stories", {"tab": "Sentence by sentence", "measure": "spearman"}),
    "transfer": ("Transfer", {"tab": "Predicted", "source": ""}),
}


@pytest.mark.parametrize("expected", RUNS.values(), ids=RUNS)
def test_a_link_from_the_release_opens_its_run(expected, home, open_page, widget):
    with zipfile.ZipFile(RELEASED / "workspace.zip") as stored:
        stored.extractall(home)
    name = expected["name"]
    page, choices = LINKS[name.partition("-")[0]]
    app = open_page(f"pages/{page}.py", run=name, **choices, **{"set.seed": "3"})
    assert widget(app.main, "Result shown").value == name
    assert app.tabs and not app.error
    assert widget(app.sidebar, "Seed").value == 3


@pytest.mark.parametrize("name", examples.list_examples())
def test_an_example_has_at_most_five_tabs(name):
    assert 1 <= len(tabs_of(examples.load_example(name))) <= 5
