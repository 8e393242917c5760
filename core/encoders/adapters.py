"""PEFT adapters. Each is merged into its base once, in the cache, and is an ordinary model from there on."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from core.encoders import cache, files, hub
from core.encoders.description import optional_json, prefix_of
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
_HEAD = re.compile(r"\.(classifier(\.out_proj)?|score)\.weight$")
_WORDS = re.compile(r"\.(word_embeddings|embed_tokens|wte|tok_embeddings|shared)(\.base_layer)?\.weight$")


def base_of(folder: Path, name: str, revision: str, weights: bool) -> tuple[Path, str]:
    config = read_json(folder / files.ADAPTER)
    if not isinstance(base := config.get("base_model_name_or_path"), str) or not base:
        raise InputError(f"{name} is an adapter that does not name its base. Set base_model_name_or_path in it.")
    try:
        asked = revision or (None if Path(files.canonical(base)).is_dir() else config.get("revision"))
        found, commit = files.own_files(files.canonical(base), asked, weights)
    except InputError as error:
        raise InputError(f"{name} is an adapter for {base}. {error}") from error
    if not (found / "config.json").is_file():
        raise InputError(f"{name} is an adapter for {base}, which is no whole model. Mend base_model_name_or_path.")
    return found, commit


def merged(name: str, revision: str, adapter: Path, base: Path, *, weights: bool) -> Path:
    """The adapter's own tokenizer and pooling outrank those of the base."""
    if (target := cache.merged_folder(name, revision, weights=weights)).is_dir():
        return target
    with atomic(target) as scratch:
        for source in files.tokenizer_folder(base), base, files.tokenizer_folder(adapter), adapter:
            for file in (file for pattern in _COPIED for file in source.glob(pattern) if file.is_file()):
                if file.name != files.ADAPTER and not file.name.endswith(".index.json"):
                    (copy := scratch / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        # A prefix that goes by the base's name would be lost under the adapter's.
        if prefix := prefix_of(scratch, str(read_json(adapter / files.ADAPTER).get("base_model_name_or_path"))):
            settings = optional_json(path := scratch / "config_sentence_transformers.json")
            write_json(path, settings | {"prompts": {"own": prefix}, "default_prompt_name": "own"})
        if weights:
            report(0, f"Merging {name} into its base")
            _merged_model(name, adapter, base).save_pretrained(scratch)
            cache.record_source(name)
    return target


def _merged_model(name: str, adapter: Path, base: Path) -> Any:
    """The base is loaded as the class that was trained, since the adapter's keys and patterns are paths in that."""
    from core.encoders.loading import explaining_failure, load_pretrained, require_whole, seeded

    try:
        import peft
    except ImportError:
        raise InputError(f"{name} is a PEFT adapter, which needs that library: pip install peft") from None
    with explaining_failure(name):
        config, saved = peft.PeftConfig.from_pretrained(str(adapter)), peft.load_peft_weights(str(adapter), "cpu")
    if config.is_prompt_learning or config.is_adaption_prompt or getattr(config, "alora_invocation_tokens", None):
        raise InputError(f"{name} adds learned tokens or waits for some, and cannot be merged. Pass it from Python.")
    outputs = dict([("num_labels", len(saved[key])) for key in saved if _HEAD.search(key)][:1])
    with explaining_failure(name), _alone(base) as plain, seeded(0):
        model, missing = load_pretrained(_trained_class(config), plain, ignore_mismatched_sizes=True, **outputs)
        for size in {len(saved[key]) for key in saved if _WORDS.search(key)}:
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
    import transformers

    named = (config.auto_mapping or {}).get("base_model_class", "")
    kind = getattr(transformers, _CLASSES.get(config.task_type or "", str(named)), None)
    is_model = config.task_type in _CLASSES or (
        isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    )
    return kind if is_model else transformers.AutoModel


@contextmanager
def _alone(base: Path) -> Iterator[Path]:
    """transformers would load an adapter that lies beside the weights by itself."""
    if not (base / files.ADAPTER).is_file():
        yield base
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in base.iterdir():
            if file.is_file() and not file.name.startswith("adapter_"):
                shutil.copyfile(file, Path(folder) / file.name)
        yield Path(folder)
