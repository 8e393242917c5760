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
from core.stories.objective import HEAD_ALONE_STEPS, REBUILT_SHARE, UnionObjective
from core.stories.training import new_network

_WARM_UP_STEPS = 2
_SHARES = {"none": 0.0, "sampled positions": REBUILT_SHARE, "every position": 1.0}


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
    learner = UnionObjective(network, training, corpus_of(training).pool, [])
    optimiser = torch.optim.AdamW(learner.parameter_groups(), fused=True)
    seconds = dict.fromkeys(_SHARES, 0.0)
    # The three take turns on the same batches, so that the machine's moods meet them alike.
    for step in range(-_WARM_UP_STEPS, steps):
        for name, share in _SHARES.items():
            learner.rebuilt_share = share
            learner.training = training if share else training.model_copy(update={"reconstruction": 0.0})
            started = time.perf_counter()
            optimiser.zero_grad()
            learner.losses(HEAD_ALONE_STEPS + _WARM_UP_STEPS + step)["total"].backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimiser.step()
            seconds[name] += (time.perf_counter() - started) * (step >= 0)
    lines = [(name, f"{each / steps:.3f}", f"{each / seconds['none'] - 1:+.0%}") for name, each in seconds.items()]
    print(pd.DataFrame(lines, columns=["reconstruction", "seconds_a_step", "slower"]).to_string(index=False))


if __name__ == "__main__":
    main()
