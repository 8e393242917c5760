"""Load a transformers classifier, cut it to fewer layers, run it on a task's rows, and save it."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from core.devices import best_device
from core.emd.capture import expose_attention, model_inputs
from core.emd.distil.jobs import Rows, TeacherJob
from core.emd.distil.metrics import truth_of
from core.emd.distil.shapes import kept_layers
from core.emd.flow.alignment import Text, tokenize
from core.encoders import Encoder, files
from core.encoders.loading import explaining_failure, load_pretrained, load_tokenizer, mixed_precision, seeded
from core.encoders.tokens import require_offsets, sorted_batches
from core.errors import InputError
from core.progress import report

BATCH_TOKENS = 1024


def load_classifier(source: str, revision: str | None, *, outputs: int | None = None, untrained: bool = False) -> Any:
    """Load the model as it is stored, or with a new head of so many `outputs`."""
    folder, _ = files.locate(source, revision, weights=not untrained)
    auto = transformers.AutoModelForSequenceClassification
    with explaining_failure(f"A classifier from {source}"):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config.num_labels, config.use_cache = outputs or config.num_labels, False
        if untrained:
            return auto.from_config(config, dtype=torch.float32, trust_remote_code=False)
        model, lacking = load_pretrained(auto, folder, config=config, ignore_mismatched_sizes=True)
    if outputs:
        lacking = [key for key in lacking if key.startswith(model.base_model_prefix) and "pooler" not in key]
        for parameter in head_of(model).parameters():
            torch.nn.init.normal_(parameter, std=0.02 if parameter.ndim > 1 else 0.0)
    if lacking:
        raise InputError(f"{source} lacks {len(lacking)} weights, such as {lacking[0]}. Save the whole model again.")
    return model


def head_of(model: Any) -> torch.nn.Linear:
    """The last linear map, which gives the outputs."""
    inside = set(model.base_model.modules())
    linear = [module for module in model.modules() if isinstance(module, torch.nn.Linear) and module not in inside]
    return next(module for module in reversed(linear) if module.out_features == model.config.num_labels)


@torch.no_grad()
def change_outputs(model: Any, order: Sequence[int], scale: float = 1.0, shift: float = 0.0) -> None:
    """Make the model give `scale * outputs[order] + shift`. A head without a bias takes no shift."""
    head = head_of(model)
    head.weight.copy_(scale * head.weight[list(order)])
    if head.bias is not None:
        head.bias.copy_(scale * head.bias[list(order)] + shift)


def cut(model: Any, kept: Sequence[int]) -> Any:
    """A new model with only these layers. It is built from a changed config, so that it loads again as it is."""
    depth, config = model.config.num_hidden_layers, copy.deepcopy(model.config)
    config.num_hidden_layers = len(kept)
    if isinstance(getattr(config, "layer_types", None), list):
        config.layer_types = [config.layer_types[layer] for layer in kept]
    smaller = transformers.AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)
    stacks = [n for n, each in model.named_modules() if isinstance(each, torch.nn.ModuleList) and len(each) == depth]
    weights = model.state_dict()

    def source_of(name: str) -> str:
        stack = next((stack for stack in stacks if name.startswith(f"{stack}.")), None)
        place = rf"(?<=^{re.escape(stack or '')}\.)\d+"
        return re.sub(place, lambda number: str(kept[int(number[0])]), name) if stack else name

    try:
        smaller.load_state_dict({name: weights[source_of(name)] for name in smaller.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise InputError(
            "This model's layers differ in kind, so it cannot be cut so. Keep its first layers."
        ) from error
    return smaller


def save_classifier(model: Any, tokenizer: Any, classes: Sequence[str], max_length: int, folder: Path) -> None:
    model.config.id2label = dict(enumerate(classes or ["score"]))
    model.config.label2id = {label: number for number, label in model.config.id2label.items()}
    model.config.problem_type = "single_label_classification" if classes else "regression"
    model.save_pretrained(folder)
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.model_max_length = max_length
    tokenizer.save_pretrained(folder)


class Classifier:
    """A model together with a task's rows as its own tokenizer reads them.

    Scores are standardised on the training rows while the model is here, and in the task's units on disk.
    """

    def __init__(self, model: Any, encoder: Encoder, rows: Rows) -> None:
        self.model, self.task = expose_attention(model).to(best_device()).eval(), rows.load()
        self.tokenizer = copy.deepcopy(load_tokenizer(encoder.source, encoder.revision))
        require_offsets(self.tokenizer)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.unk_token
        model.config.pad_token_id = self.tokenizer.pad_token_id
        self.mixed_precision = rows.mixed_precision
        self.max_length = min(rows.max_length, encoder.max_length or rows.max_length)
        self.texts = list(self.task.rows.filter(["text", "text_b"]).itertuples(index=False, name=None))
        self.tokens = tokenize(self.tokenizer, self.texts, max_length=self.max_length)
        self.lengths = np.array([len(tokens.ids) for tokens in self.tokens])
        self.truth, self.scale, self.shift = truth_of(self.task), 1.0, 0.0
        if self.task.is_regression:
            scores = self.truth[self.task.in_split("train")]
            self.scale, self.shift = scores.std(), scores.mean() * (head_of(model).bias is not None)
            self.truth = (self.truth - self.shift) / self.scale

    def with_model(self, model: Any) -> "Classifier":
        """The same rows and tokens for another model that has this tokenizer."""
        other = copy.copy(self)
        other.model = expose_attention(model).to(self.model.device).eval()
        return other

    def with_texts(self, texts: Sequence[Text]) -> "Classifier":
        """The same model, with these unlabelled texts as further rows after the task's."""
        other = copy.copy(self)
        if texts:
            other.texts = [*self.texts, *texts]
            other.tokens = self.tokens + tokenize(self.tokenizer, texts, max_length=self.max_length)
            other.lengths = np.array([len(tokens.ids) for tokens in other.tokens])
        return other

    def extra_rows(self) -> np.ndarray:
        return np.arange(len(self.truth), len(self.texts))

    def taught_rows(self) -> np.ndarray:
        return np.concatenate([self.rows_of("train"), self.extra_rows()])

    def first_rows(self, rows: np.ndarray, tokens: int) -> np.ndarray:
        """The first of these rows, until they have so many tokens."""
        return rows[: 1 + np.searchsorted(self.lengths[rows].cumsum(), tokens)]

    def rows_of(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.task.in_split(split))

    def inputs(self, rows: np.ndarray) -> dict[str, torch.Tensor]:
        return model_inputs(self.model, [self.tokens[row] for row in rows], self.tokenizer.pad_token_id)

    def batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """Batches of places in `rows`, sorted by length, for passes that train nothing."""
        return list(sorted_batches(self.lengths[rows].tolist(), BATCH_TOKENS))

    def training_precision(self) -> torch.autocast:
        return mixed_precision(self.model, wanted=self.mixed_precision)

    @torch.no_grad()
    def outputs(self, rows: np.ndarray, message: str = "") -> np.ndarray:
        """The logits, as (rows, outputs). Progress is reported if there is a `message`."""
        outputs, batches = np.empty((len(rows), self.model.config.num_labels), dtype=np.float32), self.batches(rows)
        for number, places in enumerate(batches):
            if message:
                report(number / len(batches), message)
            outputs[places] = self.model(**self.inputs(rows[places])).logits.float().cpu().numpy()
        return outputs

    def save(self, folder: Path) -> None:
        model = copy.deepcopy(self.model).cpu()
        change_outputs(model, range(model.config.num_labels), self.scale, self.shift)
        save_classifier(model, self.tokenizer, self.task.classes, self.max_length, folder)


def fresh_classifier(encoder: Encoder, rows: Rows, seed: int, layers: int | None = None, keep: str = "") -> Classifier:
    """A pretrained model with a new head for the task."""
    with seeded(seed):
        outputs, untrained = len(rows.load().classes) or 1, encoder.family == "untrained"
        model = load_classifier(encoder.source, encoder.revision, outputs=outputs, untrained=untrained)
        if layers and layers < (depth := model.config.num_hidden_layers):
            model = cut(model, kept_layers(depth, layers, keep))
    return Classifier(model, encoder, rows)


def teacher_of(job: TeacherJob, outputs: tuple[int, ...] = ()) -> Classifier:
    """The teacher, with its outputs in the order of the task's classes, once that is known."""
    source, revision = (str(job.folder), None) if job.fitting else (job.model.source, job.model.revision)
    teacher = Classifier(load_classifier(source, revision), job.model, job.rows)
    order = outputs or range(teacher.model.config.num_labels)
    change_outputs(teacher.model, order, 1 / teacher.scale, -teacher.shift / teacher.scale)
    return teacher
