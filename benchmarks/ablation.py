"""Measure what looking inside the layers costs: a sweep's time, and the memory for every layer's neurons.

python -m benchmarks.ablation sweep      against whole forward passes with hooks
python -m benchmarks.ablation memory     all layers against the last alone, each in a process of its own
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import numpy as np
import torch

from core.ablate.network import Network
from core.ablate.states import TokenStates
from core.encoders import DEFAULT_ENCODER, encode_task, resolve_encoder, sites
from core.encoders.encode import encoding_bytes
from core.encoders.loading import load_model
from core.encoders.transformer import pool
from core.tasks import Task, load_task
from core.tasks.store import starter_names
from core.training.classifier import Classifier

_SCALES = (0.9, 1.1)
"""Two changes at each layer stand for the real removal and the random one."""


def from_stored_states(network: Network, texts: list[tuple[str, ...]]) -> list[np.ndarray]:
    """Return the outputs after each change at each layer, restarting the model from that layer's states."""
    stream, outputs = TokenStates.embed(network, texts), []
    for layer in range(network.depth + 1):
        stream = stream.next_layer() if layer else stream
        for scale in _SCALES:
            outputs.append(stream.changed(partial(lambda by, batch, states: by * states, scale)).outputs())
    return [*outputs, stream.outputs()]


@torch.inference_mode()
def with_hooks(model: Any, network: Network, texts: list[tuple[str, ...]]) -> list[np.ndarray]:
    """Return the same outputs from whole forward passes, with a hook that makes the change."""
    batches, blocks, outputs = TokenStates.embed(network, texts).batches, sites.blocks_of(model), []

    def whole_pass() -> np.ndarray:
        parts = []
        for batch in batches:
            rows = torch.arange(len(batch.rows))
            parts.append(pool(model(**batch.inputs).last_hidden_state, rows, 0 * rows, batch.lengths, "mean"))
        return torch.cat(parts).numpy()[np.argsort(np.concatenate([batch.rows for batch in batches]))]

    for module in model.embeddings, *blocks:
        for scale in _SCALES:
            with module.register_forward_hook(partial(lambda by, module, inputs, states: by * states, scale)):
                outputs.append(whole_pass())
    return [*outputs, whole_pass()]


def sweep(name: str, rows: int) -> None:
    """Print the time of both ways, and how far their outputs differ."""
    encoder = resolve_encoder(name, pooling="mean")
    network, model = (
        Network(Classifier.pooled(encoder, max_length=128), "residual"),
        load_model(encoder.source, encoder.revision),
    )
    texts = [(text,) for text in load_task("film_reviews").rows["text"][:rows]]
    ways = [partial(from_stored_states, network), partial(with_hooks, model, network)]
    seconds, found = [list[float](), list[float]()], {}
    for way in 0, 1, 0, 1:
        started = time.process_time()
        found[way] = np.array(ways[way](texts))
        seconds[way].append(time.process_time() - started)
    ours, theirs = map(min, seconds)
    print(f"From stored states {ours:.1f} CPU seconds, with hooks {theirs:.1f}: {theirs / ours:.2f} times as fast.")
    print(f"The outputs differ by {np.abs(found[0] - found[1]).max():.0e} at most.")


def peak(name: str, layers: str, rows: int) -> None:
    """Print how far reading the layers in turn raises the resident memory above that of a warm model."""
    import resource

    import pandas as pd

    base = pd.concat([load_task(each).rows[["split", "text", "label"]] for each in starter_names()])
    many = base.sample(rows, replace=True, random_state=0, ignore_index=True)
    task = Task("many", many.assign(text=many["text"].str[:24] + " " + many.index.astype(str)))
    encoder = resolve_encoder(name, site="mlp", layers=layers)
    list(encode_task(task.capped(100), encoder))
    before, disk = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, encoding_bytes(task, encoder)
    sizes = list(map(lambda each: each[1].nbytes, encode_task(task, encoder)))  # noqa: C417 (a loop would keep a layer)
    rise = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    print(f"Layers {layers}: {rise / 1e6:.0f} MB more, or {rise / sizes[0]:.1f} layers. Disk: {disk / 1e6:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["sweep", "memory"])
    parser.add_argument("--model", default=DEFAULT_ENCODER, help="A model of BERT's kind.")
    parser.add_argument("--layers", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.part == "sweep":
        sweep(given.model, 300)
    elif given.layers:
        peak(given.model, given.layers, 20_000)
    else:
        for layers in "last", "all":
            with tempfile.TemporaryDirectory() as home:
                command = [sys.executable, "-m", "benchmarks.ablation", "memory", "--model", given.model]
                subprocess.run([*command, "--layers", layers], env=os.environ | {"ENCODERSCOPE_HOME": home}, check=True)


if __name__ == "__main__":
    main()
