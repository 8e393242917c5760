"""The cells of Ablate: one measures every removal, and one fits the eraser that the user can take away."""

from functools import partial

from core.ablate import pooled_eraser
from core.ablate.saved_eraser import save_eraser
from core.ablate.spec import WORD_TASK, AblateOptions, AblateSample, AblateSpec
from core.analysis import Analysis, Cell, Tables
from core.costs import CHARACTERS_PER_TOKEN, Work, forward_pass
from core.encoders import Encoder, files, sites
from core.encoders.description import describe
from core.encoders.encode import encoding_work
from core.errors import InputError
from core.tasks import SPLITS

_LOADING_A_MODEL = Work(seconds=5)
_FITTING_A_PROBE = Work(steps=500)


def _measure_effects(task: AblateSample, concept: AblateSample, model: Encoder, options: AblateOptions) -> Tables:
    from core.ablate import effects  # late, since it needs torch

    return effects.compute(task, concept, model, options)


def _effects_work(task: AblateSample, concept: AblateSample, model: Encoder, options: AblateOptions) -> Work:
    """Count the tokens that go through one layer of the model, and the probes that are fitted."""
    shape = describe(files.locate(model.source, model.revision)[0], model.source)

    def tokens(sample: AblateSample, *splits: str) -> float:
        rows = sample.load().rows
        characters = rows[rows["split"].isin(splits)].filter(["text", "text_b"]).map(len).sum(axis=1)
        return float((2 + characters / CHARACTERS_PER_TOKEN).clip(upper=options.max_length or shape.max_length).sum())

    layers = [int(layer) for layer in options.layers or ()]
    later_layers = sum(shape.layers - layer for layer in layers)
    passes_of_all_rows = shape.layers + len(layers) / 2 + (later_layers if options.scrub else 0)
    passes_of_test_rows = 2 * len(options.methods) * (later_layers + len(layers) / 2)
    token_passes = passes_of_all_rows * sum(tokens(sample, *SPLITS) for sample in {task, concept})
    token_passes += passes_of_test_rows * tokens(task, "test")
    probes = len(layers) * (1 + len(options.methods))
    return _LOADING_A_MODEL + forward_pass(token_passes, 1, shape.width) + probes * _FITTING_A_PROBE


def effects_cell(spec: AblateSpec) -> Cell:
    """Return the cell that fits the removals and measures what they cost. The spec must have a model."""
    assert spec.model is not None
    options = spec.only(AblateOptions).model_copy(update={"layers": spec.layer_numbers()})
    arguments = spec.sample_of(spec.task), spec.sample_of(spec.concept or spec.task), spec.model, options
    return Cell(spec.title(), _measure_effects, arguments, work=partial(_effects_work, *arguments), name="effects")


def _cells(spec: AblateSpec, _: Tables) -> list[Cell]:
    concept = spec.sample_of(spec.concept or spec.task)
    model = spec.task.own_encoder() if spec.task.own_vectors or spec.model is None else spec.model
    eraser = Cell(
        "The eraser",
        pooled_eraser.fit,
        (concept, model),
        work=lambda: 2 * _FITTING_A_PROBE + encoding_work(concept.load(), model),
        name="eraser",
    )
    return [eraser] if spec.task.own_vectors else [effects_cell(spec), eraser]


def _check(spec: AblateSpec) -> None:
    """Refuse a task of words or an unknown architecture before the run starts."""
    for task in spec.task_refs():
        if task.load().kind == "word":
            raise InputError(WORD_TASK.format(task.name))
    if spec.model and not spec.task.own_vectors:
        shape = describe(files.locate(spec.model.source, spec.model.revision)[0], spec.model.source)
        sites.require_known(shape.architecture, spec.model.name)


def _combine(spec: AblateSpec, tables: Tables) -> Tables:
    if "effects" not in tables and not spec.task.own_vectors:
        raise InputError("So nothing was measured.")  # this follows the cause of the failure
    return tables


ANALYSIS = Analysis(
    AblateSpec,
    (_cells,),
    _combine,
    tables_with_data=frozenset({"flips", "texts", "removals", "head"}),
    check=_check,
    save=save_eraser,
)
