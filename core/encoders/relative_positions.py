"""Speed up DeBERTa, which scores each token against 512 relative positions though n tokens can meet only 2n."""

from typing import Any


def skip_far_positions(model: Any) -> None:
    """Make a DeBERTa skip the positions that a batch cannot meet. Other models are left as they are.

    The states and the gradients stay the same.
    """
    if model.config.model_type == "deberta-v2" and getattr(model.config, "relative_attention", False):
        for layer in model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_with_near_positions, with_kwargs=True)


def _with_near_positions(attention: Any, arguments: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Cut an attention module's table of relative positions to the length of its input."""
    table = keywords["rel_embeddings"]
    middle = len(table) // 2
    # Dropout would draw other numbers for a shorter table.
    attention.pos_ebd_size = span = middle if attention.training else min(middle, arguments[0].shape[1])
    return arguments, keywords | {"rel_embeddings": table[middle - span : middle + span]}
