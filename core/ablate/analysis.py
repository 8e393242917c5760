"""Ablate, as the runner sees it."""

from functools import partial

from core.ablate import saved_eraser
from core.ablate.spec import AblateOptions, AblateSpec, Rows
from core.ablate.verdicts import verdict
from core.analysis import Analysis, Cell, Tables
from core.encoders import Encoder, files, sites
from core.encoders.description import describe
from core.encoders.encode import encoding_seconds
from core.errors import InputError

_FLOPS_A_SECOND, _CHARACTERS_A_TOKEN = 1.2e11, 4.4
_SECONDS_A_READING = 1.0


def _effects(rows: Rows, of_concept: Rows, model: Encoder, options: AblateOptions) -> Tables:
    from core.ablate import effects  # late, since it needs torch

    return effects.compute(rows, of_concept, model, options)


def _seconds(rows: Rows, of_concept: Rows, model: Encoder, options: AblateOptions) -> float:
    def tokens(rows: Rows, *splits: str) -> float:
        own = (task := rows.load()).rows[task.rows["split"].isin(splits)].filter(["text", "text_b"])
        return float((2 + own.map(len).sum(axis=1) / _CHARACTERS_A_TOKEN).clip(upper=options.max_length).sum())

    shape = describe(files.locate(model.source, model.revision)[0], model.source)
    layers = options.layers or range(shape.layers + 1)
    every_row = sum(tokens(each, "train", "dev", "test") for each in {rows, of_concept})
    above = sum(shape.layers - layer for layer in layers)
    blocks = every_row * (shape.layers + len(layers) / 2 + above * options.scrub)
    blocks += 2 * len(options.methods) * tokens(rows, "test") * (above + len(layers) / 2)
    return 5 + blocks * 24 * shape.width**2 / _FLOPS_A_SECOND + 3 * len(layers) * _SECONDS_A_READING


def _cells(spec: AblateSpec, _: Tables) -> list[Cell]:
    concept = spec.rows(of_concept=True)
    model = spec.task.own_encoder() if spec.task.own_vectors or spec.model is None else spec.model
    eraser = Cell(
        "The eraser",
        saved_eraser.fit,
        (concept, model),
        lambda: 2 + encoding_seconds(concept.load(), model),
        name="eraser",
    )
    if spec.task.own_vectors:
        return [eraser]
    arguments = spec.rows(), concept, model, spec.only(AblateOptions)
    return [Cell(spec.title(), _effects, arguments, partial(_seconds, *arguments), name="effects"), eraser]


def _require_known_model(spec: AblateSpec) -> None:
    if spec.model and not spec.task.own_vectors:
        shape = describe(files.locate(spec.model.source, spec.model.revision)[0], spec.model.source)
        sites.require_known(shape.architecture, spec.model.name)


def _combine(spec: AblateSpec, tables: Tables) -> Tables:
    if not ("effects" in tables or spec.task.own_vectors):
        raise InputError("So nothing was measured.")
    if "effects" not in tables:
        return tables
    gain = tables["tasks"]["intact_score"].item() - tables["tasks"]["base_score"].item()
    verdicts = [verdict(line, gain) for line in tables["effects"].to_dict("records")]
    return tables | {"effects": tables["effects"].assign(verdict=verdicts)}


ANALYSIS = Analysis(
    AblateSpec,
    (_cells,),
    _combine,
    tables_with_data=frozenset({"flips", "texts"}),
    check=_require_known_model,
    save=saved_eraser.save_eraser,
)
