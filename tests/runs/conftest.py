import time
from typing import ClassVar, Literal

import pandas as pd
import pytest

from core.analysis import Analysis, Cell, Frozen, Spec, registry
from core.analysis.spec import Page
from core.density import DensitySpec
from core.runs.records import Run
from core.storage import workspace


class Part(Frozen):
    name: str


class ToySpec(Spec):
    """A cell for each name. One whose name is a hexadecimal number trains a model of that key."""

    analysis: Literal["toy"] = "toy"
    parts: tuple[str, ...] = ("x", "y", "z")
    light: bool = False

    page: ClassVar = Page("Toy", "Does the runner work?")

    def title(self):
        return "+".join(self.parts)


class Toy:
    spec = ToySpec

    def __init__(self):
        self.computed, self.during = [], lambda name: None


def compute(part):
    CURRENT.computed.append(part.name)
    CURRENT.during(part.name)
    tables = {"lines": pd.DataFrame({"part": [part.name], "turn": [CURRENT.computed.count(part.name)]})}
    if part.name.isdigit():
        (folder := workspace("models") / part.name).mkdir(exist_ok=True)
        (folder / "weights").write_bytes(bytes(1_000_000))
        tables["models"] = pd.DataFrame({"model": [part.name]})
    return tables


def cells(spec, _):
    return [Cell(name, compute, (Part(name=name),), is_light=lambda: spec.light) for name in spec.parts]


ANALYSIS, CURRENT = Analysis(ToySpec, (cells,), shows_partial=True), Toy()


@pytest.fixture
def toy(monkeypatch):
    """An analysis that costs nothing, lists what it computed, and calls `during` inside each cell."""
    monkeypatch.setitem(registry.ANALYSES, "toy", registry.Declared(f"{__name__}:ToySpec"))
    CURRENT.__init__()
    return CURRENT


@pytest.fixture
def spec(planted):
    tasks = [planted({1: 3}, name="a", rows=300, width=8), planted({2: 3}, name="b", rows=300, width=8)]
    return DensitySpec(tasks=tasks, max_dims=3, resamples=0, baselines=("rotation",))


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    return wait


@pytest.fixture
def wait_for_status(wait_until):
    def wait(run_id, status):
        wait_until(lambda: (state := Run(run_id).state()).status == status or not state.is_active)
        assert Run(run_id).state().status == status, Run(run_id).state()

    return wait


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    """Carry on in another, empty workspace."""
    return lambda name: monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / name))


@pytest.fixture
def assert_same_tables():
    def check(found, expected):
        assert list(found.tables) == list(expected.tables)
        for name, table in expected.tables.items():
            pd.testing.assert_frame_equal(found.tables[name], table, check_exact=True)

    return check
