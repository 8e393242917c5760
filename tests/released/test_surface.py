"""Every name, flag and route of the first release still works. Today's surface may only be larger."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from core.stories.options import SCORER_ENCODER
from tests.released.surface import described, flags_in, help_of, recorded_part, spec_of, write_inputs

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text())
COMMAND_LINES = json.loads((HERE / "command_lines.json").read_text())
ANALYSES = ["density", "transfer", "controls", "flow", "distil", "stories train", "stories score"]

# By default density's search now goes on until it arrives. Its first 50 steps are still all there.
SURFACE["names"]["core.density:DensitySpec"]["fields"]["max_dims"]["default"] = None
# The default story scorer agreed with people less than perplexity does. One whose encoder is named is as it was.
SURFACE["names"]["core.stories:Training"]["fields"]["encoder"]["default"] = SCORER_ENCODER


def as_expected_today(line):
    spec = COMMAND_LINES[line]
    if line.startswith("stories") and "--baselines all" in line:  # there is one more now
        spec = spec | {"baselines": [*spec["baselines"], "distinct"]}
    if line.startswith("stories train") and "--encoder" not in line:
        encoder = spec["training"]["encoder"] | {"name": SCORER_ENCODER, "source": f"HERE/{SCORER_ENCODER}"}
        settings = (
            {} if "--preset published" in line else {"frozen_layers": 6, "learning_rate": 6e-5, "mixed_precision": True}
        )
        return spec | {"training": spec["training"] | {"encoder": encoder, **settings}}
    is_uncapped = spec["analysis"] == "density" and "--max-dims" not in line and spec["preset"] == "default"
    return spec | {"max_dims": None} if is_uncapped else spec


def by_position(parameters):
    return [each["name"] for each in parameters if each["kind"].startswith("POSITIONAL")]


def assert_same_calls_work(released, today, place):
    positions = by_position(released)
    assert by_position(today)[: len(positions)] == positions, place
    now = {each["name"]: each for each in today}
    for old in released:
        assert old["name"] in now, f"{place} has lost {old['name']}"
        new = now.pop(old["name"])
        assert new["kind"] in (old["kind"], "POSITIONAL_OR_KEYWORD"), f"{place}: {old['name']}"
        if "default" in old:
            assert new.get("default", "none at all") == old["default"], f"{place}: {old['name']}"
    assert not [name for name, new in now.items() if "default" not in new and not new["kind"].startswith("VAR")], place


def assert_still_offered(released, today, place):
    if "parameters" in released:
        assert_same_calls_work(released["parameters"], today["parameters"], place)
    if "fields" in released:
        old, new = (
            [{"name": name, "kind": "KEYWORD_ONLY", **field} for name, field in side["fields"].items()]
            for side in (released, today)
        )
        assert_same_calls_work(old, new, place)
    for name, member in released.get("members", {}).items():
        assert name in today["members"], f"{place} has lost {name}"
        assert_still_offered(member, today["members"][name], f"{place}.{name}")


@pytest.mark.parametrize("place", SURFACE["names"])
def test_a_public_name_takes_the_same_arguments(place):
    package, name = place.split(":")
    module = import_module(package)
    assert name in module.__all__
    assert_still_offered(SURFACE["names"][place], described(getattr(module, name)), place)


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_a_command_lists_its_arguments_and_flags(command):
    released, text = SURFACE["commands"][command], help_of(command)
    assert set(released["flags"]) - set(flags_in(text)) == set()
    usage = text.partition("\n\n")[0]
    assert [name for name in released["arguments"] if name.removesuffix("...") not in usage] == []


@pytest.mark.parametrize("route", SURFACE["routes"])
def test_a_route_has_its_page(route):
    """Streamlit serves pages/NAME.py at /NAME."""
    assert (HERE.parents[1] / (f"pages/{route}.py" if route else "app.py")).is_file()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.mark.parametrize("line", COMMAND_LINES, ids=lambda line: line[:50])
def test_a_command_line_asks_for_the_same_spec(line, inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    assert recorded_part(spec_of(line), COMMAND_LINES[line]) == as_expected_today(line)


@pytest.mark.parametrize("command", ANALYSES)
def test_the_command_lines_use_every_flag(command):
    used = {flag for line in COMMAND_LINES if line.startswith(f"{command} ") for flag in flags_in(line)}
    assert set(SURFACE["commands"][command]["flags"]) - used == {"-h", "--help"}
