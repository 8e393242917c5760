"""Ways to look at the public surface, which surface.json and command_lines.json record for the first release."""

import inspect
import io
import json
import re
import shlex
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from core.cli import main
from core.runs.records import Run

# A folder of the same name comes before the Hub, so these stand in for the default models.
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": 6,
    "cross-encoder/nli-deberta-v3-base": 6,
    "sentence-transformers/all-MiniLM-L12-v2": 12,
    "openai-community/gpt2": 12,
    "deep": 4,
    "shallow": 2,
}


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name} | ({} if each.default is each.empty else _default(each.default))
        for each in inspect.signature(function).parameters.values()
    ]


def _default(value):
    return {"default": to_jsonable_python(value, fallback=lambda other: type(other).__name__)}


def fields(model):
    return {
        name: {} if field.is_required() else _default(field.get_default(call_default_factory=True))
        for name, field in model.model_fields.items()
    }


def described(thing):
    """How a public function or class is called. Of a class's members, only those that the project wrote count."""
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing)} if inspect.isfunction(thing) else {}
    members = {
        name: described(getattr(thing, name).__func__ if inspect.ismethod(getattr(thing, name)) else member)
        for owner in reversed(thing.__mro__)
        if owner.__module__.startswith("core.")
        for name, member in vars(owner).items()
        if not name.startswith(("_", "model_")) and hasattr(thing, name)
    }
    if issubclass(thing, BaseModel):
        return {"fields": fields(thing), "members": members}
    return {"members": members} | ({} if issubclass(thing, Exception) else {"parameters": parameters(thing)})


def help_of(command):
    with redirect_stdout(printed := io.StringIO()), suppress(SystemExit):
        main([*command.split(), "--help"])
    return printed.getvalue()


def flags_in(text):
    return sorted(set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-h\b)", text)))


def write_inputs(folder):
    """The files that the command lines name. A model is its settings alone, since nothing is computed."""
    for name, layers in MODELS.items():
        (folder / name).mkdir(parents=True)
        config = {"model_type": "bert", "num_hidden_layers": layers, "hidden_size": 16, "max_position_embeddings": 64}
        (folder / name / "config.json").write_text(json.dumps(config))
    (folder / "scorer").mkdir()
    (folder / "other").mkdir()
    rows = pd.DataFrame(
        {
            "body": [f"The café served dish number {row} today." for row in range(60)],
            "reply": [f"A guest answered with remark {row}." for row in range(60)],
            "mood": ["glad", "cross", "glad", "cross", "unsure"] * 12,
            "stars": [row / 10 for row in range(60)],
            "part": ["train", "train", "dev", "test"] * 15,
        }
    )
    with pd.ExcelWriter(folder / "book.xlsx") as book:
        rows.head(30).to_excel(book, sheet_name="First", index=False)
        rows.to_excel(book, sheet_name="Second", index=False)
    plain = rows[["body", "mood"]].set_axis(["text", "label"], axis=1)
    tales = "".join(
        f"Ann found key {n}.;She tried it. The door opened.;She kept it. It shone.;writer {n % 2};{n % 5}\n"
        for n in range(12)
    )
    texts = {
        "moods.csv": plain.to_csv(index=False, lineterminator="\n"),
        "other/moods.csv": plain.tail(50).to_csv(index=False, lineterminator="\n"),
        "bare.txt": rows.to_csv(sep="|", index=False, header=False, lineterminator="\n"),
        "words.vec": "the 0.1 0.2\ndish 0.3 0.1\n",
        "counts.txt": "the 100\ndish 3\n",
        "results.csv": "source,target,score,seed\nnone,film_reviews,0.6,0\nmoods,film_reviews,0.7,0\n",
        "tales.csv": "opening;tale;written;author;mark\n" + tales,
        "opposites.txt": "hot|||/r/Antonym|||cold cool\n",
        "scorer/scorer.json": '{"placeholders": true, "window": 32, "reconstructs": false}',
        "scorer/heads.safetensors": "",
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    np.savez(folder / "vectors.npz", X=np.arange(120.0).reshape(60, 2), y=np.arange(60) % 2)
    titled = "A survey\nof guests\n" + rows.to_csv(sep=";", index=False, lineterminator="\n")
    (folder / "titled.csv").write_bytes(titled.encode("cp1252"))


def recorded_part(today, released):
    """A later spec may have more fields, at any depth."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {name: recorded_part(today[name], released[name]) for name in released if name in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(recorded_part, today, released))
    return today


class _Caught(BaseException):
    """It carries the spec out of a command before anything is computed."""


def spec_of(line):
    """The spec that a command line asks for, with the current folder written as HERE."""

    def catch(spec):
        raise _Caught(spec)

    try:
        with mock.patch.object(Run, "of", catch):
            main(shlex.split(line))
    except _Caught as caught:
        here = json.dumps(str(Path.cwd().resolve()))[1:-1]
        return json.loads(caught.args[0].model_dump_json().replace(here, "HERE").replace("\\\\", "/"))
    raise AssertionError(f"No run was started by: {line}")
