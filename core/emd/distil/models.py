"""Load a transformers classifier, cut it to fewer layers, and save it as transformers reads it."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from core.encoders import files
from core.encoders.loading import unloadable
from core.errors import InputError


def load_classifier(source: str, revision: str | None, *, outputs: int | None = None, untrained: bool = False) -> Any:
    """As it is stored, or with a new head of so many `outputs`."""
    folder, _ = files.locate(source, revision, weights=not untrained)
    auto, safe = transformers.AutoModelForSequenceClassification, {"dtype": torch.float32, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config.num_labels, config.use_cache = outputs or config.num_labels, False
        if untrained:
            return auto.from_config(config, **safe)
        model, loading = auto.from_pretrained(
            folder, config=config, use_safetensors=True, ignore_mismatched_sizes=True, output_loading_info=True, **safe
        )
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(unloadable(f"A classifier from {source}", error)) from error
    lacking = sorted({*loading["missing_keys"], *(key[0] for key in loading["mismatched_keys"])})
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


def kept_layers(depth: int, layers: int, keep: str) -> list[int]:
    """From 0. A spread always has the first layer, since the embeddings suit no other."""
    return list(range(layers)) if keep == "first" else np.linspace(0, depth - 1, layers).round().astype(int).tolist()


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
