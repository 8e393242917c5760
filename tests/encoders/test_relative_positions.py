import copy

import pytest
import torch
from transformers import DebertaV2Config, DebertaV2Model

from core.encoders.relative_positions import skip_far_positions


@pytest.mark.parametrize("dropout", [False, True])
@pytest.mark.parametrize("buckets", [-1, 16])
@pytest.mark.parametrize("shares_keys", [True, False])
def test_states_and_gradients_equal_those_of_the_plain_model_at_any_length(buckets, shares_keys, dropout):
    torch.manual_seed(0)
    shape = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
    relative = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "max_relative_positions": 32}
    config = DebertaV2Config(
        vocab_size=9, initializer_range=0.5, position_buckets=buckets, share_att_key=shares_keys, **shape, **relative
    )
    plain = DebertaV2Model(config).double().train(dropout)
    skip_far_positions(quick := copy.deepcopy(plain))
    for length in 5, 40, 1, 12, 16, 17:
        ids, found = torch.randint(9, (2, length)), []
        for model in plain, quick:
            torch.manual_seed(length)
            states = model(ids).last_hidden_state
            found.append((states, torch.autograd.grad(states[..., 0].sum(), list(model.parameters()))))
        torch.testing.assert_close(*found)
