"""DeBERTa scores each token against all 512 relative positions, though a text of n tokens can meet only 2n of them."""

from typing import Any


def skip_far_positions(model: Any) -> None:
    """The states and gradients stay the same. Other families are left as they are."""
    if model.config.model_type == "deberta-v2" and getattr(model.config, "relative_attention", False):
        for layer in model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_with_near_positions, with_kwargs=True)


def _with_near_positions(attention: Any, arguments: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    middle = len(table := keywords["rel_embeddings"]) // 2
    # Dropout would draw other numbers for a shorter table.
    attention.pos_ebd_size = span = middle if attention.training else min(middle, arguments[0].shape[1])
    return arguments, keywords | {"rel_embeddings": table[middle - span : middle + span]}
