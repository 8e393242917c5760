"""Prune a teacher in width, so that the student's layers and heads correspond to the teacher's before any training.

Both models run layer by layer on a sample of texts. Each of the student's matrices is fitted by ridge regression from
the student's own states to the teacher's, so that a layer makes up for what those below it have lost.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import nn

from core.emd.distil.importance import Block, Importance, activation_of, blocks_of, head_parts, inputs_of
from core.progress import report
from core.training.classifier import Inputs

# A weak penalty lets large weights cancel one another, which the first steps of training undo. So it grows with the
# share of the weights that is pruned, and pruning nothing gives the teacher back almost exactly.
_LEAST_PENALTY, _PENALTY = 1e-4, 2e-2
# The first LayerNorm undoes any scale. This is the scale of pretrained embeddings, which the learning rate suits.
_EMBEDDING_SCALE = 0.05


def resized(model: Any, layers: int, width: int, feed_forward: int) -> Any:
    """Return a classifier of the same family and head size as `model`, with this shape and random weights."""
    config = copy.deepcopy(model.config)
    config.num_attention_heads = width * config.num_attention_heads // config.hidden_size
    config.num_hidden_layers, config.hidden_size = layers, width
    if config.model_type == "distilbert":
        config.hidden_dim, config.sinusoidal_pos_embds = feed_forward, False
    else:
        config.intermediate_size = feed_forward
    if config.model_type == "electra":
        config.embedding_size = width
    return transformers.AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)


@torch.no_grad()
def prune_width(
    teacher: Any, student: Any, importance: Importance, batches: Sequence[Inputs], sources: Sequence[int]
) -> None:
    """Set every weight of `student` from the teacher's.

    Args:
        teacher: A sequence classifier of transformers.
        student: What `resized` made from it.
        importance: The ranking that decides which directions, heads and neurons are retained.
        batches: The sample of texts that the regressions are fitted on.
        sources: For each of the student's layers, the teacher's layer that it comes from, counted from 0.
    """
    pruner = _Pruner(teacher, student, importance, batches)
    x_teacher, x_student = pruner.embeddings()
    blocks = dict(zip(sources, blocks_of(student), strict=True))
    for layer, block in enumerate(blocks_of(teacher)):
        report(layer / teacher.config.num_hidden_layers, "Pruning the teacher")
        x_teacher, x_student = pruner.attention(layer, block, blocks.get(layer), x_teacher, x_student)
        x_teacher, x_student = pruner.feed_forward(layer, block, blocks.get(layer), x_teacher, x_student)
    pruner.head(x_teacher, x_student)


class _Pruner:
    """Fits the student one part at a time. Each step takes both models' states and returns those after the part.

    `x_teacher` and `x_student` are those states, as (tokens, width) without padding. `old` is a part of the teacher
    and `new` its counterpart in the student, which is None in a layer that the student lacks.
    """

    def __init__(self, teacher: Any, student: Any, importance: Importance, batches: Sequence[Inputs]) -> None:
        self.teacher, self.student, self.importance, self.batches = teacher, student, importance, batches
        self.masks = [inputs["attention_mask"].bool() for inputs in batches]
        self.width = student.config.hidden_size
        self.head_size = self.width // student.config.num_attention_heads
        share = student.num_parameters(exclude_embeddings=True) / teacher.num_parameters(exclude_embeddings=True)
        self.penalty = _LEAST_PENALTY + _PENALTY * max(0.0, 1 - share)

    def embeddings(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Project all embedding tables by one linear map, and fit their LayerNorm."""
        old, new = self.teacher.base_model.embeddings, self.student.base_model.embeddings
        sums, x_teacher = self._embedded(self.teacher)
        target = self._target(x_teacher, 0)
        if sums.shape[1] == x_teacher.shape[1] == self.width:
            new.load_state_dict(old.state_dict())
        else:
            weight, bias = self._ridge(sums, _EMBEDDING_SCALE * target)
            for name, table in new.named_children():
                if isinstance(table, nn.Embedding):
                    table.weight.copy_(old.get_submodule(name).weight @ weight)
            new.position_embeddings.weight += bias
            _fit_norm(new.LayerNorm, self._embedded(self.student)[0], target)
        return x_teacher, self._embedded(self.student)[1]

    def attention(
        self, layer: int, old: Block, new: Block | None, x_teacher: torch.Tensor, x_student: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Fit the queries, keys and values of the retained heads, and then the output projection."""
        projected = [linear(x_teacher) for linear in old[:3]]
        sums = x_teacher + old.attention_out(self._attended(projected))
        x_teacher = old.attention_norm(sums)
        if new:
            heads = self.importance.heads[layer, : self.student.config.num_attention_heads]
            retained = [each.unflatten(1, (-1, self.head_size))[:, heads].flatten(1) for each in projected]
            mixed = self._attended(
                [self._fit(linear, x_student, each) for linear, each in zip(new[:3], retained, strict=True)]
            )
            x_student = self._fit_output(
                new.attention_out, new.attention_norm, mixed, x_student, sums, x_teacher, 2 * layer + 1
            )
        return x_teacher, x_student

    def feed_forward(
        self, layer: int, old: Block, new: Block | None, x_teacher: torch.Tensor, x_student: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Fit the retained neurons, and then the matrix that writes them to the residual stream."""
        activation, projected = activation_of(self.teacher), old.up(x_teacher)
        sums = x_teacher + old.down(activation(projected))
        x_teacher = old.norm(sums)
        if new:
            active = activation(
                self._fit(new.up, x_student, projected[:, self.importance.neurons[layer, : new.up.out_features]])
            )
            x_student = self._fit_output(new.down, new.norm, active, x_student, sums, x_teacher, 2 * layer + 2)
        return x_teacher, x_student

    def head(self, x_teacher: torch.Tensor, x_student: torch.Tensor) -> None:
        """Fit the head. It reads first tokens, which are few, so all others together weigh a tenth as much."""
        old, new = head_parts(self.teacher), head_parts(self.student)
        is_first = torch.cat([(mask.cumsum(dim=1) == 1)[mask] for mask in self.masks])
        weights = torch.where(is_first, 1.0, 0.1 * is_first.float().mean())
        projected = old.dense(x_teacher)
        retained = self._fit(new.dense, x_student, projected[:, self.importance.head_neurons[: self.width]], weights)
        self._fit(new.out, new.activation(retained), old.out(old.activation(projected)), weights)

    def _fit_output(
        self,
        linear: nn.Linear,
        norm: nn.LayerNorm,
        active: torch.Tensor,
        x_student: torch.Tensor,
        sums: torch.Tensor,
        x_teacher: torch.Tensor,
        site: int,
    ) -> torch.Tensor:
        """Fit a matrix and the LayerNorm after it, so that the student's states meet the target at `site`.

        `active` is the matrix's input. `sums` is the teacher's residual sum, which is the exact target at full width.
        """
        target = self._target(x_teacher, site)
        wanted = sums if self.width == sums.shape[1] else target * x_student.std()
        x_student = x_student + self._fit(linear, active, wanted - x_student)
        _fit_norm(norm, x_student, target)
        return norm(x_student)

    def _target(self, x_teacher: torch.Tensor, site: int) -> torch.Tensor:
        return self.importance.targets(self.importance.coordinates(x_teacher, site, self.width), site, self.width)

    def _embedded(self, model: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the sum of a model's embedding tables for each token, and the first layer's input."""
        embeddings, sums, states = model.base_model.embeddings, [], []
        project = getattr(model.base_model, "embeddings_project", nn.Identity())
        for inputs, mask in zip(self.batches, self.masks, strict=True):
            with inputs_of([embeddings.LayerNorm]) as seen:
                state = embeddings(**{name: each for name, each in inputs.items() if name != "attention_mask"})
            sums.append(seen[0][mask])
            states.append(project(state[mask]))
        return torch.cat(sums), torch.cat(states)

    def _attended(self, projected: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return the heads' outputs, given their queries, keys and values."""
        outputs, sizes = [], [int(mask.sum()) for mask in self.masks]
        for mask, tokens in zip(self.masks, torch.stack(list(projected), dim=1).split(sizes), strict=True):
            batch = tokens.new_zeros(*mask.shape, *tokens.shape[1:])
            batch[mask] = tokens
            query, key, value = batch.unflatten(3, (-1, self.head_size)).permute(2, 0, 3, 1, 4)
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
            outputs.append(mixed.transpose(1, 2)[mask].flatten(1))
        return torch.cat(outputs)

    def _ridge(
        self, x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the weight and bias of the ridge regression y = x @ weight + bias. `weights` weighs the rows."""
        shares = x.new_full((len(x),), 1 / len(x)) if weights is None else weights / weights.sum()
        x_mean, y_mean = shares @ x, shares @ y
        x = x - x_mean
        weighted = x.T * shares
        gram, moments = (weighted @ x).cpu().double(), (weighted @ (y - y_mean)).cpu().double()
        gram += (self.penalty * gram.diagonal().mean() + 1e-20) * torch.eye(len(gram))
        weight = torch.linalg.solve(gram, moments).to(x)
        return weight, y_mean - x_mean @ weight

    def _fit(
        self, linear: nn.Module, x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Fit a linear layer to map x to y, and return its output on x."""
        weight, bias = self._ridge(x, y, weights)
        linear.load_state_dict({"weight": weight.T, "bias": bias})
        return linear(x)


def _fit_norm(norm: nn.LayerNorm, x: torch.Tensor, y: torch.Tensor) -> None:
    """Fit the gain and bias of a LayerNorm by least squares, so that norm(x) is near y."""
    x = nn.functional.layer_norm(x, x.shape[1:], eps=norm.eps)
    centred = x - x.mean(dim=0)
    norm.weight.copy_((centred * y).mean(dim=0) / centred.square().mean(dim=0).clamp(min=1e-12))
    norm.bias.copy_((y - norm.weight * x).mean(dim=0))
