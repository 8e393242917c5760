"""Hooks that let a classifier start from the states of any layer, stop at a later one, and have its units changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from core.encoders import sites
from core.errors import InputError
from core.training.classifier import Classifier, Inputs

Change = Callable[[torch.Tensor], torch.Tensor]


class _LayerReached(Exception):
    """Ends a forward pass early, and carries out the states."""

    def __init__(self, states: torch.Tensor) -> None:
        self.states = states


class Network:
    """A classifier that runs one stretch of its layers at a time. It is not safe to share between threads.

    Args:
        classifier: It is patched in place, so it must not be used for anything else.
        site: The kind of unit that `run` can change.
    """

    def __init__(self, classifier: Classifier, site: sites.Site) -> None:
        self.classifier, self.site = classifier, site
        self._body = classifier.model.base_model
        sites.require_known(self._body.config.model_type, classifier.encoder.name)
        blocks = sites.blocks_of(self._body)
        self.depth, self.heads = len(blocks), self._body.config.num_attention_heads
        self.is_decoder = self._body.config.model_type in sites.DECODERS
        self._start, self._stop = -1, -1
        self._start_states = torch.zeros(0)
        self._change: Change | None = None
        self._tuple_tail: tuple[None, ...] | None = None
        """What follows the states, in an architecture whose layers return a tuple."""
        for layer, block in enumerate(blocks, 1):
            block.forward = partial(self._run_block, layer, block.forward)
        if site != "residual":
            for layer, projection in enumerate(sites.projections_of(self._body, site), 1):
                projection.register_forward_pre_hook(partial(self._change_units, layer))
        self._require_exact_resumption()

    @torch.inference_mode()
    def run(
        self,
        inputs: Inputs,
        start: int = -1,
        states: torch.Tensor | None = None,
        *,
        stop: int = -1,
        change: Change | None = None,
    ) -> torch.Tensor:
        """Return the states of layer `stop`, as (rows, tokens, width), or by default the classifier's output.

        Args:
            inputs: A batch of texts.
            start: The layer to start from. By default the model starts from the texts.
            states: The batch's states at that layer.
            stop: The layer to stop at. Layer 0 is the embeddings.
            change: A function from the units' activations in the layer after `start` to what replaces them.
        """
        self._start, self._stop, self._change = start, stop, change
        if states is not None:
            self._start_states = states
        try:
            return self.classifier(inputs)
        except _LayerReached as reached:
            return reached.states

    @torch.inference_mode()
    def squared_output_norms(self, layer: int) -> torch.Tensor:
        """Return, for each input dimension of a layer's output projection, the squared length of what it writes.

        That is one value for each neuron, or for each dimension of each head. A dimension of the residual stream
        writes only itself, so that site gives a single 1, which broadcasts over its dimensions.
        """
        if self.site == "residual":
            return torch.ones(1, device=self.classifier.device)
        projection = sites.projections_of(self._body, self.site)[layer - 1]
        # GPT-2's projections hold their weights transposed.
        return projection.weight.square().sum(dim=0 if isinstance(projection, torch.nn.Linear) else 1)

    def _run_block(
        self, layer: int, forward: Callable[..., Any], states: torch.Tensor, *arguments: Any, **keywords: Any
    ) -> Any:
        """Stand in for a layer's `forward`. Layers up to the start are skipped, and the one to stop at raises."""
        if self._stop == 0:
            raise _LayerReached(states)
        if layer <= self._start:
            return self._as_output(self._start_states)
        is_first = layer == self._start + 1
        states = forward(self._start_states if is_first else states, *arguments, **keywords)
        if isinstance(states, tuple):
            states, self._tuple_tail = states[0], (None,) * (len(states) - 1)
        if is_first and self._change and self.site == "residual":
            states = self._change(states)
        if layer == self._stop:
            raise _LayerReached(states)
        return self._as_output(states)

    def _as_output(self, states: torch.Tensor) -> Any:
        return states if self._tuple_tail is None else (states, *self._tuple_tail)

    def _change_units(self, layer: int, module: Any, inputs: tuple[torch.Tensor, ...]) -> tuple | None:
        """Apply the change to the neurons or heads that are about to be projected onto the residual stream."""
        if self._change and layer == self._start + 1:
            return self._change(inputs[0]), *inputs[1:]
        return None

    def _require_exact_resumption(self) -> None:
        """Refuse a model whose output changes when it is restarted from the states of layer 1."""
        inputs = self.classifier.tokenize([("a b c d",), ("a d",)]).inputs(np.arange(2), self.classifier.device)
        whole, first_layer = self.run(inputs), self.run(inputs, stop=1)
        if not torch.allclose(self.run(inputs, 1, first_layer), whole, atol=1e-4):
            name = self.classifier.encoder.name
            raise InputError(f"{name} passes more than its states from layer to layer. Pick another model.")
