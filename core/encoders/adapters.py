"""PEFT adapters. Each is merged into its base once, in the cache, and is an ordinary model from there on."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from core.devices import seeded
from core.encoders import cache, hub
from core.encoders.description import prefix_of
from core.encoders.sentence_settings import MODEL_FILE, optional_json
from core.errors import InputError
from core.progress import report
from core.storage import atomic, read_json, write_json

_COPIED = (*hub.SETTINGS, *hub.VOCABULARIES, "[0-9]_*/*")
_CLASSES = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
}
_HEAD_WEIGHTS = re.compile(r"\.(classifier(\.out_proj)?|score)\.weight$")
_EMBEDDING_WEIGHTS = re.compile(r"\.(word_embeddings|embed_tokens|wte|tok_embeddings|shared)(\.base_layer)?\.weight$")


def base_name(adapter: Path, name: str) -> str:
    """Return the name of the model that the adapter in a folder was trained on."""
    base = read_json(adapter / hub.ADAPTER).get("base_model_name_or_path")
    if not isinstance(base, str) or not base:
        raise InputError(f"{name} is an adapter that does not name its base. Set base_model_name_or_path in it.")
    return base


def merged(
    name: str, revision: str, adapter: Path, base: Path, settings_from: Sequence[Path], *, weights: bool
) -> Path:
    """Return a folder in the cache that holds an adapter merged into its base, and make it if it is not there.

    Args:
        name: The adapter's name.
        revision: The revisions of the adapter and the base.
        adapter: The adapter's folder.
        base: The base model's folder.
        settings_from: The folders to copy the tokenizer and the settings from. A later one overrides an earlier one.
        weights: Whether the weights are needed, or only the settings.
    """
    target = cache.merged_folder(name, revision, weights=weights)
    if target.is_dir():
        return target
    with atomic(target) as scratch:
        for source in settings_from:
            _copy_settings(source, scratch)
        # A prefix that goes by the base's name would be lost under the adapter's.
        prefix = prefix_of(scratch, str(read_json(adapter / hub.ADAPTER).get("base_model_name_or_path")))
        if prefix:
            prompts = {"prompts": {"prefix": prefix}, "default_prompt_name": "prefix"}
            write_json(scratch / MODEL_FILE, optional_json(scratch / MODEL_FILE) | prompts)
        if weights:
            report(0, f"Merging {name} into its base")
            _merged_model(name, adapter, base).save_pretrained(scratch)
            cache.record_source(name)
    return target


def _copy_settings(source: Path, target: Path) -> None:
    for pattern in _COPIED:
        for file in source.glob(pattern):
            if file.is_file() and file.name != hub.ADAPTER and not file.name.endswith(".index.json"):
                copy = target / file.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)


def _merged_model(name: str, adapter: Path, base: Path) -> Any:
    """Load the base and merge the adapter into it.

    The base is loaded as the class that was trained, since the adapter's keys and patterns are paths in that class.
    """
    from core.encoders.pretrained import explaining_failure, load_pretrained, require_whole

    try:
        import peft
    except ImportError:
        raise InputError(f"{name} is a PEFT adapter, which needs that library: pip install peft") from None
    with explaining_failure(name):
        config, saved = peft.PeftConfig.from_pretrained(str(adapter)), peft.load_peft_weights(str(adapter), "cpu")
    if config.is_prompt_learning or config.is_adaption_prompt or getattr(config, "alora_invocation_tokens", None):
        raise InputError(f"{name} adds learned tokens or waits for some, and cannot be merged. Pass it from Python.")
    head_sizes = [len(saved[key]) for key in saved if _HEAD_WEIGHTS.search(key)]
    outputs = {"num_labels": head_sizes[0]} if head_sizes else {}
    with explaining_failure(name), _without_adapter(base) as plain, seeded(0):
        model, missing = load_pretrained(_trained_class(config), plain, ignore_mismatched_sizes=True, **outputs)
        for size in {len(saved[key]) for key in saved if _EMBEDDING_WEIGHTS.search(key)}:
            model.resize_token_embeddings(size, mean_resizing=False)
        adapted = peft.PeftModel.from_pretrained(model, str(adapter), torch_device="cpu")
        unused = saved.keys() - peft.get_peft_model_state_dict(adapted, save_embedding_layers=True).keys()
    is_whole_model = model.base_model is model
    inside = [key for key in missing if is_whole_model or key.startswith(f"{model.base_model_prefix}.")]
    require_whole(model, inside, f"The base of {name}")
    if unused:
        raise InputError(
            f"The weights of the adapter {name} do not match its base, such as {min(unused)}. Merge it with "
            "merge_and_unload(), call save_pretrained(FOLDER), and name that folder."
        )
    with explaining_failure(name):
        if model.config.to_dict().get("tie_word_embeddings") and any("lm_head.lora" in key for key in saved):
            # Merging into the head would change the embeddings too.
            head = model.get_output_embeddings().base_layer
            head.weight, model.config.tie_word_embeddings = type(head.weight)(head.weight.clone()), False
        return adapted.merge_and_unload()


def _trained_class(config: Any) -> Any:
    """Return the class of transformers that an adapter was trained on, or AutoModel if its config does not say."""
    import transformers

    named = (config.auto_mapping or {}).get("base_model_class", "")
    kind = getattr(transformers, _CLASSES.get(config.task_type or "", str(named)), None)
    is_model = config.task_type in _CLASSES or (
        isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    )
    return kind if is_model else transformers.AutoModel


@contextmanager
def _without_adapter(base: Path) -> Iterator[Path]:
    """Yield a folder with the base alone. transformers would apply an adapter that lies beside the weights."""
    if not (base / hub.ADAPTER).is_file():
        yield base
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in base.iterdir():
            if file.is_file() and not file.name.startswith("adapter_"):
                shutil.copyfile(file, Path(folder) / file.name)
        yield Path(folder)
