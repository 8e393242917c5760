"""What the reconstruction loss adds to a training step of a story scorer.

python -m benchmarks.reconstruction [--corpus FILE] [--encoder MODEL] [--steps 10] [--mixed-precision]
"""

import argparse
import time

import pandas as pd
import torch

from core.encoders import DEFAULT_ENCODER
from core.stories import ScorerTraining
from core.stories.corpus import corpus_of
from core.stories.objective import HEAD_ALONE_STEPS, RECONSTRUCTED_SHARE, UnionObjective
from core.stories.training import new_network

_WARM_UP_STEPS = 2
_SHARES = {"none": 0.0, "sampled positions": RECONSTRUCTED_SHARE, "every position": 1.0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="starter_corpus")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--frozen-layers", type=int, default=0)
    parser.add_argument("--mixed-precision", action="store_true")
    options = vars(parser.parse_args())
    steps = options.pop("steps")
    training = ScorerTraining(corpora=(options.pop("corpus"),), max_stories=500, ranking=0, **options)
    network = new_network(training)
    objective = UnionObjective(network, training, corpus_of(training).pool, [])
    optimiser = torch.optim.AdamW(objective.parameter_groups(), fused=True)
    seconds = dict.fromkeys(_SHARES, 0.0)
    # The three take turns on the same batches, so that changes in the machine's speed affect them alike.
    for step in range(-_WARM_UP_STEPS, steps):
        for name, share in _SHARES.items():
            objective.reconstructed_share = share
            objective.training = training if share else training.model_copy(update={"reconstruction": 0.0})
            started = time.perf_counter()
            optimiser.zero_grad()
            objective.losses(HEAD_ALONE_STEPS + _WARM_UP_STEPS + step)["total"].backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimiser.step()
            if step >= 0:
                seconds[name] += time.perf_counter() - started
    rows = [(name, f"{each / steps:.3f}", f"{each / seconds['none'] - 1:+.0%}") for name, each in seconds.items()]
    print(pd.DataFrame(rows, columns=["reconstruction", "seconds_a_step", "slower"]).to_string(index=False))


if __name__ == "__main__":
    main()
