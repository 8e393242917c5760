"""A model that can start from the stored states of any layer, stop at any later one, and have its units changed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import transformers

from core.devices import best_device
from core.encoders import Encoder, files, sites, tokens
from core.encoders.loading import explaining_failure, load_model, load_pretrained, load_tokenizer
from core.encoders.transformer import CPU_BATCH_TOKENS, pool
from core.errors import InputError
from core.progress import report
from core.storage import read_json

FIRST, MIDDLE, LAST, PADDING = range(4)
"""A model reads its answer at one end of a text, where tokens are unlike the rest. So each kind is kept apart."""
Change = Callable[[torch.Tensor], torch.Tensor]


class Batch(NamedTuple):
    rows: np.ndarray
    """Its places among the texts that it was made from."""
    inputs: dict[str, torch.Tensor]
    kinds: torch.Tensor
    """(rows, tokens): FIRST, MIDDLE, LAST or PADDING."""
    lengths: torch.Tensor


class _Reached(Exception):
    def __init__(self, states: torch.Tensor) -> None:
        self.states = states


def classifier_labels(encoder: Encoder) -> list[str]:
    """The names of a fine-tuned classifier's outputs. A plain encoder has none."""
    config = read_json(
        files.locate(encoder.source, encoder.revision, weights=encoder.family == "model")[0] / "config.json"
    )
    if encoder.family != "model" or not any(
        "SequenceClassification" in each for each in config.get("architectures") or ()
    ):
        return []
    names = config.get("id2label") or {number: f"LABEL_{number}" for number in range(config.get("num_labels", 2))}
    return [str(names[key]) for key in sorted(names, key=int)]


def _classifier(encoder: Encoder) -> Any:
    folder, _ = files.locate(encoder.source, encoder.revision, weights=True)
    with explaining_failure(encoder.name):
        model, missing = load_pretrained(transformers.AutoModelForSequenceClassification, folder)
    if missing:
        raise InputError(f"{encoder.name} lacks {len(missing)} weights, such as {missing[0]}. Save it whole again.")
    model.config.use_cache = False
    return model.eval()


class Network:
    """Its output is a classifier's logits, or else the pooled last layer. It is not safe to share between threads."""

    def __init__(self, encoder: Encoder, site: sites.Site, max_length: int, *, as_classifier: bool) -> None:
        self.encoder, self.as_classifier, self.site = encoder, as_classifier, site
        self.max_length = min(max_length, encoder.max_length or max_length)
        self.tokenizer = load_tokenizer(encoder.source, encoder.revision)
        is_untrained = encoder.family == "untrained"
        model = (
            _classifier(encoder)
            if as_classifier
            else load_model(encoder.source, encoder.revision, untrained=is_untrained)
        )
        self.model, body = model.to(best_device()), model.base_model
        sites.require_known(body.config.model_type, encoder.name)
        # A decoder's classifier reads the last token that is not this one.
        known = (model.config.pad_token_id, self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0)
        self.pad_id = model.config.pad_token_id = next(each for each in known if each is not None)
        self.depth, self.heads = len(blocks := sites.blocks_of(body)), body.config.num_attention_heads
        self._start, self._stop = -1, -1
        self._states = torch.zeros(0)
        self._tail: tuple[None, ...] | None = None
        """What follows the states where a layer returns a tuple."""
        self._change: tuple[int, Change] | None = None
        for layer, block in enumerate(blocks, 1):
            block.forward = partial(self._block, layer, block.forward)
        for layer, module in enumerate(() if site == "residual" else sites.projections_of(body, site), 1):
            module.register_forward_pre_hook(partial(self._before_projection, layer))
        self.is_decoder = body.config.model_type in sites.DECODERS
        self._require_resumption()

    def batches(self, texts: Sequence[tuple[str, ...]]) -> list[Batch]:
        """A pair is one input, as a classifier reads it."""
        leads = (self.encoder.prefix, "" if self.tokenizer.num_special_tokens_to_add(pair=True) else " ")
        sides = [[lead + text for text in side] for lead, side in zip(leads, zip(*texts, strict=True), strict=False)]
        encoded = self.tokenizer(*sides, truncation=True, max_length=self.max_length)
        ids, found = [own or [self.pad_id] for own in encoded["input_ids"]], []
        has_types = (
            len(sides) == 2 and "token_type_ids" in encoded and getattr(self.model.config, "type_vocab_size", 0) > 1
        )
        for rows in tokens.sorted_batches(list(map(len, ids)), CPU_BATCH_TOKENS):
            inputs = dict(
                zip(("input_ids", "attention_mask"), tokens.padded([ids[r] for r in rows], self.pad_id), strict=True)
            )
            if has_types:
                inputs["token_type_ids"] = tokens.padded([encoded["token_type_ids"][row] for row in rows], 0)[0]
            inputs = {name: each.to(self.model.device) for name, each in inputs.items()}
            lengths = (mask := inputs["attention_mask"]).sum(dim=1)
            kinds = torch.where(mask > 0, MIDDLE, PADDING).scatter_(1, lengths[:, None] - 1, LAST)
            kinds[:, 0] = FIRST
            found.append(Batch(rows, inputs, kinds, lengths))
        return found

    @torch.inference_mode()
    def run(
        self,
        batch: Batch,
        start: int = -1,
        states: torch.Tensor | None = None,
        *,
        stop: int = -1,
        change: Change | None = None,
    ) -> torch.Tensor:
        """From the `states` of layer `start`, or from the text, to the states of layer `stop`, or to the output.

        `change` gets the site's activations in the layer after `start`, and returns what is to take their place.
        """
        self._start, self._stop, self._change = start, stop, change and (start + 1, change)
        self._states = self._states if states is None else states
        try:
            output = self.model(**batch.inputs)
        except _Reached as reached:
            return reached.states
        if self.as_classifier:
            return output.logits
        rows = torch.arange(len(batch.rows), device=batch.lengths.device)
        return pool(output.last_hidden_state, rows, torch.zeros_like(rows), batch.lengths, self.encoder.pooling)

    @torch.inference_mode()
    def reach(self, layer: int) -> torch.Tensor:
        """The squared length of what each unit of the site writes to the residual stream."""
        if self.site == "residual":
            return torch.ones(1, device=self.model.device)
        projection = sites.projections_of(self.model.base_model, self.site)[layer - 1]
        # GPT-2's projections hold their weights the other way round.
        return projection.weight.square().sum(dim=0 if isinstance(projection, torch.nn.Linear) else 1)

    def _block(self, layer: int, forward: Callable[..., Any], states: torch.Tensor, *more: Any, **named: Any) -> Any:
        if self._stop == 0:
            raise _Reached(states)
        if layer <= self._start:
            return self._states if self._tail is None else (self._states, *self._tail)
        output = forward(self._states if layer == self._start + 1 else states, *more, **named)
        states, self._tail = (output[0], (None,) * (len(output) - 1)) if isinstance(output, tuple) else (output, None)
        if self.site == "residual" and self._change and self._change[0] == layer:
            states = self._change[1](states)
        if layer == self._stop:
            raise _Reached(states)
        return states if self._tail is None else (states, *self._tail)

    def _before_projection(self, layer: int, module: Any, inputs: tuple[torch.Tensor, ...]) -> tuple | None:
        return (self._change[1](inputs[0]), *inputs[1:]) if self._change and self._change[0] == layer else None

    def _require_resumption(self) -> None:
        (batch,) = self.batches([("a b c d",), ("a d",)])
        whole, first = self.run(batch), self.run(batch, stop=1)
        if not torch.allclose(self.run(batch, 1, first), whole, atol=1e-4):
            raise InputError(
                f"{self.encoder.name} passes more than its states from layer to layer. Pick another model."
            )


class Stream:
    """Some texts, with the states of all their tokens at one layer."""

    def __init__(self, network: Network, batches: list[Batch], layer: int, states: list[torch.Tensor]) -> None:
        self.network, self.batches, self.layer, self.states = network, batches, layer, states

    @classmethod
    def of(cls, network: Network, texts: Sequence[tuple[str, ...]]) -> "Stream":
        batches = network.batches(texts)
        return cls(network, batches, 0, [network.run(batch, stop=0) for batch in batches])

    @classmethod
    def of_rows(cls, network: Network, rows: pd.DataFrame) -> "Stream":
        return cls.of(network, list(rows.filter(["text", "text_b"]).itertuples(index=False, name=None)))

    def __iter__(self) -> Any:
        return zip(self.batches, self.states, strict=True)

    def changed(self, change: Callable[[Batch, torch.Tensor], torch.Tensor]) -> "Stream":
        return Stream(self.network, self.batches, self.layer, [change(*each) for each in self])

    def advanced(self, change: Callable[[Batch, torch.Tensor], torch.Tensor] | None = None) -> "Stream":
        """At the next layer, whose units go through `change`."""
        states = []
        for batch, own in self:
            report(0, "Running the model")
            states.append(
                self.network.run(batch, self.layer, own, stop=self.layer + 1, change=change and partial(change, batch))
            )
        return Stream(self.network, self.batches, self.layer + 1, states)

    def outputs(self) -> np.ndarray:
        """What the rest of the model makes of these states, a line for each text."""
        return self.by_text(lambda batch, states: self.network.run(batch, self.layer, states))

    def by_text(self, read: Callable[[Batch, torch.Tensor], torch.Tensor]) -> np.ndarray:
        parts = []
        for each in self:
            report(0, "Running the model")
            parts.append(read(*each).cpu())
        return torch.cat(parts).numpy()[np.argsort(np.concatenate([batch.rows for batch in self.batches]))]


def summarised(batch: Batch, values: torch.Tensor, *, is_decoder: bool) -> torch.Tensor:
    """(rows, 2, width): the mean of a text's middle tokens, and the token at which its model reads the answer."""
    middle = (batch.kinds == MIDDLE).float()
    mean = torch.einsum("bt,btw->bw", middle / middle.sum(dim=1, keepdim=True).clamp(min=1), values)
    return torch.stack([mean, values[torch.arange(len(values)), (batch.lengths - 1) * is_decoder]], dim=1)
