"""Cut a narrow student from a teacher, so that its layers and heads correspond to the teacher's before any training.

Both models go up their layers together on a sample of texts. Each of the student's matrices is fitted by ridge
regression from the student's own states, so that a layer makes up for what those below it have lost.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from core.emd.distil.families import Block, activation_of, blocks_of, head_parts
from core.emd.distil.importance import Importance, Inputs, inputs_of
from core.progress import report

# A weak penalty lets large weights cancel one another, which the first steps of training undo. So it grows with the
# share of the weights that is cut, and a cut that removes nothing is all but exact.
_LEAST_PENALTY, _PENALTY = 1e-4, 2e-2
# The first LayerNorm undoes any scale. This is the usual one, for which step sizes are chosen.
_EMBEDDING_SCALE = 0.05


@torch.no_grad()
def cut_in_width(
    teacher: Any, student: Any, importance: Importance, batches: Sequence[Inputs], sources: Sequence[int]
) -> None:
    """Set every weight of `student`. Its layers take their heads and neurons from the teacher's layers `sources`."""
    cut = _Cut(teacher, student, importance, batches)
    theirs, ours = cut.embeddings()
    blocks = dict(zip(sources, blocks_of(student), strict=True))
    for layer, block in enumerate(blocks_of(teacher)):
        report(layer / teacher.config.num_hidden_layers, "Cutting the student")
        theirs, ours = cut.attention(layer, block, blocks.get(layer), theirs, ours)
        theirs, ours = cut.feed_forward(layer, block, blocks.get(layer), theirs, ours)
    cut.head(theirs, ours)


class _Cut:
    """`theirs` and `ours` are the teacher's and the student's states, as (tokens, width) without padding."""

    def __init__(self, teacher: Any, student: Any, importance: Importance, batches: Sequence[Inputs]) -> None:
        self.teacher, self.student, self.importance, self.batches = teacher, student, importance, batches
        self.masks = [inputs["attention_mask"].bool() for inputs in batches]
        self.width = student.config.hidden_size
        self.head_size = self.width // student.config.num_attention_heads
        ours, theirs = (model.num_parameters(exclude_embeddings=True) for model in (student, teacher))
        self.penalty = _LEAST_PENALTY + _PENALTY * max(0.0, 1 - ours / theirs)

    def embeddings(self) -> tuple[torch.Tensor, torch.Tensor]:
        old, new = self.teacher.base_model.embeddings, self.student.base_model.embeddings
        sums, theirs = self._embedded(self.teacher)
        target = self._target(theirs, 0)
        if sums.shape[1] == theirs.shape[1] == self.width:
            new.load_state_dict(old.state_dict())
        else:
            weight, bias = self._ridge(sums, _EMBEDDING_SCALE * target)
            for name, table in new.named_children():
                if isinstance(table, nn.Embedding):
                    table.weight.copy_(old.get_submodule(name).weight @ weight)
            new.position_embeddings.weight += bias
            _fit_norm(new.LayerNorm, self._embedded(self.student)[0], target)
        return theirs, self._embedded(self.student)[1]

    def attention(
        self, layer: int, old: Block, new: Block | None, theirs: torch.Tensor, ours: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        read = [linear(theirs) for linear in old[:3]]
        sums = theirs + old.attention_out(self._attended(read))
        theirs = old.attention_norm(sums)
        if new:
            heads = self.importance.heads[layer, : self.student.config.num_attention_heads]
            kept = [each.unflatten(1, (-1, self.head_size))[:, heads].flatten(1) for each in read]
            mixed = self._attended([self._fit(linear, ours, each) for linear, each in zip(new[:3], kept, strict=True)])
            ours = self._write(new.attention_out, new.attention_norm, mixed, ours, sums, theirs, 2 * layer + 1)
        return theirs, ours

    def feed_forward(
        self, layer: int, old: Block, new: Block | None, theirs: torch.Tensor, ours: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        activation, read = activation_of(self.teacher), old.up(theirs)
        sums = theirs + old.down(activation(read))
        theirs = old.norm(sums)
        if new:
            active = activation(self._fit(new.up, ours, read[:, self.importance.neurons[layer, : new.up.out_features]]))
            ours = self._write(new.down, new.norm, active, ours, sums, theirs, 2 * layer + 2)
        return theirs, ours

    def head(self, theirs: torch.Tensor, ours: torch.Tensor) -> None:
        """The head reads each text's first token. Those are few, so the other tokens count too, for a tenth in all."""
        old, new = head_parts(self.teacher), head_parts(self.student)
        is_first = torch.cat([(mask.cumsum(dim=1) == 1)[mask] for mask in self.masks])
        weights = torch.where(is_first, 1.0, 0.1 * is_first.float().mean())
        read = old.dense(theirs)
        kept = self._fit(new.dense, ours, read[:, self.importance.head_neurons[: self.width]], weights)
        self._fit(new.out, new.activation(kept), old.out(old.activation(read)), weights)

    def _write(
        self,
        linear: nn.Linear,
        norm: nn.LayerNorm,
        active: torch.Tensor,
        ours: torch.Tensor,
        sums: torch.Tensor,
        theirs: torch.Tensor,
        site: int,
    ) -> torch.Tensor:
        """Fit a matrix so that the residual sum meets the next target. At full width the teacher's sum is exact."""
        target = self._target(theirs, site)
        wanted = sums if self.width == sums.shape[1] else target * ours.std()
        ours = ours + self._fit(linear, active, wanted - ours)
        _fit_norm(norm, ours, target)
        return norm(ours)

    def _target(self, theirs: torch.Tensor, site: int) -> torch.Tensor:
        return self.importance.targets(self.importance.coordinates(theirs, site, self.width), site, self.width)

    def _embedded(self, model: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """The sums of the embedding tables, and the first layer's input."""
        embeddings, sums, states = model.base_model.embeddings, [], []
        project = getattr(model.base_model, "embeddings_project", nn.Identity())
        for inputs, mask in zip(self.batches, self.masks, strict=True):
            with inputs_of([embeddings.LayerNorm]) as seen:
                state = embeddings(**{name: each for name, each in inputs.items() if name != "attention_mask"})
            sums.append(seen[0][mask])
            states.append(project(state[mask]))
        return torch.cat(sums), torch.cat(states)

    def _attended(self, read: Sequence[torch.Tensor]) -> torch.Tensor:
        """The heads' outputs, from their queries, keys and values."""
        outputs, sizes = [], [int(mask.sum()) for mask in self.masks]
        for mask, tokens in zip(self.masks, torch.stack(list(read), dim=1).split(sizes), strict=True):
            batch = tokens.new_zeros(*mask.shape, *tokens.shape[1:])
            batch[mask] = tokens
            query, key, value = batch.unflatten(3, (-1, self.head_size)).permute(2, 0, 3, 1, 4)
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
            outputs.append(mixed.transpose(1, 2)[mask].flatten(1))
        return torch.cat(outputs)

    def _ridge(
        self, x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The weight and the bias for which y is nearest to x @ weight + bias. `weights` has one number a row."""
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
        """Fit a linear layer, and return what it then gives."""
        weight, bias = self._ridge(x, y, weights)
        linear.load_state_dict({"weight": weight.T, "bias": bias})
        return linear(x)


def _fit_norm(norm: nn.LayerNorm, x: torch.Tensor, y: torch.Tensor) -> None:
    x = nn.functional.layer_norm(x, x.shape[1:], eps=norm.eps)
    centred = x - x.mean(dim=0)
    norm.weight.copy_((centred * y).mean(dim=0) / centred.square().mean(dim=0).clamp(min=1e-12))
    norm.bias.copy_((y - norm.weight * x).mean(dim=0))
