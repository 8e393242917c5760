"""The losses of BERT-EMD (Li et al. 2020, arXiv:2010.06133), for M teacher layers and N student layers.

    total = beta * (embedding + hidden + attention) + prediction

The hidden and attention terms are sum(F * D) / sum(F), where D holds the (M, N) mean squared errors between the
layers, and the flow F says which layers are matched.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from core.emd.distil.states import States
from core.emd.transport import Weights, one_to_one, renewed_weights, solve_flow

# Below this share of the two layers' squared norms, a distance has lost two digits to cancellation.
_CLOSE = 1e-2
_RIDGE = 0.1
_BLOCK = 1024
_LEAST_VARIANCE = 1e-5


def _sums_of_squares(rows: torch.Tensor) -> torch.Tensor:
    """Return each row's sum of squares. It is summed in blocks, since one long norm loses digits."""
    blocks, rest = rows.tensor_split([rows.shape[1] // _BLOCK * _BLOCK], dim=1)
    norms = torch.linalg.vector_norm(blocks.view(len(rows), blocks.shape[1] // _BLOCK, _BLOCK), dim=2)
    return norms.square().sum(dim=1) + rest.square().sum(dim=1)


class _SquaredErrors(torch.autograd.Function):
    """Computes |t|^2 + |s|^2 - 2 t.s for all pairs of layers, with a gradient for the student alone."""

    @staticmethod
    def forward(ctx: Any, teacher: torch.Tensor, student: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(teacher, student)
        squares = [_sums_of_squares(each.flatten(1)) for each in (teacher, student)]
        sizes = squares[0][:, None] + squares[1]
        sums = sizes - 2 * teacher.flatten(1) @ student.flatten(1).T
        for i, j in (sums < _CLOSE * sizes).nonzero().tolist():
            sums[i, j] = (teacher[i] - student[j]).square().sum()
        return sums / max(1, student[0].numel())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor]:
        teacher, student = ctx.saved_tensors
        gradient = 2 * gradient / max(1, student[0].numel())
        pull = student.flatten(1) * gradient.sum(dim=0)[:, None]
        return None, pull.addmm_(gradient.T, teacher.flatten(1), alpha=-1).view_as(student)


def squared_errors(teacher: torch.Tensor, student: torch.Tensor) -> torch.Tensor:
    """Return the (M, N) mean squared errors between layers of shapes (M, tokens, width) and (N, tokens, width)."""
    return _SquaredErrors.apply(teacher, student)


def flow_for(method: str, distances: np.ndarray, weights: Weights) -> np.ndarray:
    """Return a method's (M, N) flow: the fixed one of skip or last, or else the cheapest under the layer weights."""
    return one_to_one(*distances.shape)[method] if method in ("skip", "last") else solve_flow(distances, *weights)


def transport_cost(distances: torch.Tensor, flow: np.ndarray) -> torch.Tensor:
    """Return sum(F * D) / sum(F). Gradients pass through the distances alone."""
    return (distances * distances.new_tensor(flow / flow.sum())).sum()


def prediction_loss(
    student: torch.Tensor, teacher: torch.Tensor, temperature: float, *, is_scaled: bool = False
) -> torch.Tensor:
    """Return the soft cross-entropy between (rows, classes) logits, or the squared error for a single output.

    With `is_scaled` it is T^2 * KL(teacher || student), whose gradient does not shrink as the temperature T rises.
    """
    if student.shape[1] == 1:
        return nn.functional.mse_loss(student, teacher)
    if is_scaled:
        student, teacher = ((logits / temperature).log_softmax(dim=1) for logits in (student, teacher))
        return temperature**2 * nn.functional.kl_div(student, teacher, reduction="batchmean", log_target=True)
    return nn.functional.cross_entropy(student / temperature, (teacher / temperature).softmax(dim=1))


class Maps(nn.Module):
    """Linear maps from the student's width to the teacher's: one for the embeddings, and one for all layers."""

    def __init__(self, student_width: int, teacher_width: int, *, are_learned: bool = True) -> None:
        super().__init__()
        kind: Any = nn.Linear if are_learned else nn.Identity
        self.embedding, self.hidden = (kind(student_width, teacher_width) for _ in range(2))

    @torch.no_grad()
    def fit(self, teacher: States, student: States) -> None:
        """Fit the maps by ridge regression. All pairs of layers count equally, so that no method gets a head start."""
        for linear, layers in (self.embedding, slice(1)), (self.hidden, slice(1, None)):
            x, y = student.hidden[layers].cpu().double(), teacher.hidden[layers].mean(dim=0).cpu().double()
            x_mean, y_mean = x.mean(dim=(0, 1)), y.mean(dim=0)
            x = x - x_mean
            gram = x.flatten(0, 1).T @ x.flatten(0, 1) / len(x)
            gram += (_RIDGE * gram.diagonal().mean() + 1e-9) * torch.eye(len(gram))
            weight = torch.linalg.solve(gram, x.mean(dim=0).T @ (y - y_mean))
            linear.weight.copy_(weight.T.float())
            linear.bias.copy_((y_mean - x_mean @ weight).float())

    @torch.no_grad()
    def set_to_identity(self) -> None:
        """Set the maps to the identity, which suits a student that is made of its teacher's layers."""
        for linear in self.embedding, self.hidden:
            nn.init.eye_(linear.weight)
            linear.bias.zero_()

    def distances(self, teacher: States, student: States) -> dict[str, torch.Tensor]:
        """Return the mean squared errors: a scalar for the embeddings, and (M, N) for hidden states and attention.

        Attention is compared where neither model masks it, and as the mean of the heads if their numbers differ.
        """
        embeddings, layers = student.hidden.split([1, len(student.hidden) - 1])
        found = {
            "embedding": squared_errors(teacher.hidden[:1], self.embedding(embeddings))[0, 0],
            "hidden": squared_errors(teacher.hidden[1:], self.hidden(layers)),
        }
        if len(teacher.scores) and len(student.scores):
            both, visible = [teacher.scores, student.scores], teacher.visible & student.visible
            if not visible.all():
                both = [scores[:, visible] for scores in both]
            if both[0].shape[2] != both[1].shape[2]:
                both = [scores.mean(dim=2, keepdim=True) for scores in both]
            found["attention"] = squared_errors(*both)
        return found


def variances(teacher: States) -> dict[str, torch.Tensor]:
    """Return the variance of each of the teacher's layers, shaped to divide what `Maps.distances` gives.

    It is taken for each batch, since attention weights are far larger in short texts than in long ones.
    """
    centred = teacher.hidden - teacher.hidden.mean(dim=1, keepdim=True)
    hidden = centred.square().mean(dim=(1, 2))[:, None].clamp(min=_LEAST_VARIANCE)
    found = {"embedding": hidden[0, 0], "hidden": hidden[1:]}
    if len(teacher.scores):
        found["attention"] = teacher.scores[:, teacher.visible].flatten(1).var(dim=1, keepdim=True)
        found["attention"].clamp_(min=_LEAST_VARIANCE)
    return found


def layer_losses(
    distances: dict[str, torch.Tensor], weights: Weights, method: str, tau: float
) -> tuple[dict[str, torch.Tensor], Weights]:
    """Return the embedding, hidden and attention terms, and the layer weights for the next step.

    Args:
        distances: What `Maps.distances` returned.
        weights: The present layer weights. Only the methods with cost attention change them.
        method: The method that decides the flow.
        tau: The temperature of cost attention's softmax.
    """
    matrices = {kind: each.detach().cpu().double().numpy() for kind, each in distances.items() if each.ndim}
    flows = {kind: flow_for(method, matrix, weights) for kind, matrix in matrices.items()}
    if method in ("emd", "emd_softmax"):
        normalisation: Any = "sum" if method == "emd" else "softmax"
        weights = renewed_weights(
            weights, [*matrices.values()], [*flows.values()], normalisation=normalisation, tau=tau
        )
    return distances | {kind: transport_cost(distances[kind], flow) for kind, flow in flows.items()}, weights
