"""Where each architecture keeps its neurons and heads. Their activations are the input of an output projection."""

from typing import Any, Literal, NamedTuple

from core.errors import InputError

Site = Literal["residual", "mlp", "heads"]
SITES: dict[Site, str] = {"residual": "Residual stream", "mlp": "Feed-forward neurons", "heads": "Attention heads"}
UNITS: dict[str, str] = {"residual": "dimension", "mlp": "neuron", "heads": "head"}


class Paths(NamedTuple):
    """Where an architecture keeps its list of layers, and the two output projections within a layer."""

    blocks: str
    mlp: str
    heads: str


_FAMILIES = {
    "bert roberta xlm-roberta camembert electra deberta-v2": Paths(
        "encoder.layer", "output.dense", "attention.output.dense"
    ),
    "mpnet": Paths("encoder.layer", "output.dense", "attention.attn.o"),
    "distilbert": Paths("transformer.layer", "ffn.lin2", "attention.out_lin"),
    "modernbert": Paths("layers", "mlp.Wo", "attn.Wo"),
    "gpt2": Paths("h", "mlp.c_proj", "attn.c_proj"),
    "gpt_neox": Paths("layers", "mlp.dense_4h_to_h", "attention.dense"),
    "llama mistral qwen2 qwen3 gemma gemma2 phi3": Paths("layers", "mlp.down_proj", "self_attn.o_proj"),
}
ARCHITECTURES = {name: paths for names, paths in _FAMILIES.items() for name in names.split()}
DECODERS = frozenset(name for names in _FAMILIES if names.startswith(("gpt", "llama")) for name in names.split())


def require_known(architecture: str, name: str) -> None:
    """Refuse a model whose neurons and heads cannot be found."""
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"{name} has the architecture '{architecture}', whose layers are not understood here. Read its residual "
            f"stream with density, or pick a model of one of these: {', '.join(ARCHITECTURES)}."
        )


def blocks_of(body: Any) -> list[Any]:
    """Return a model's layers, from layer 1."""
    return list(body.get_submodule(ARCHITECTURES[body.config.model_type].blocks))


def projections_of(body: Any, site: Site) -> list[Any]:
    """Return, for each layer from 1, the module whose input is the site's activations, as (batch, tokens, width)."""
    return [block.get_submodule(getattr(ARCHITECTURES[body.config.model_type], site)) for block in blocks_of(body)]
