"""What sets one probe apart from another."""

from typing import Literal, NamedTuple

Kind = Literal["linear", "low_rank", "mlp"]


class Shape(NamedTuple):
    kind: Kind
    depth: int = 0
    """Hidden layers. A low-rank probe has one, without a ReLU."""
    width: int = 0
    """Units in each hidden layer; for a low-rank probe, the rank."""

    def sizes(self, features: int, classes: int) -> list[tuple[int, int]]:
        """Outputs and inputs of each layer."""
        widths = [features, *[self.width] * self.depth, classes]
        return list(zip(widths[1:], widths[:-1], strict=True))

    def parameters(self, features: int, classes: int) -> int:
        return sum(outputs * (inputs + 1) for outputs, inputs in self.sizes(features, classes))

    @property
    def name(self) -> str:
        names = {"linear": "linear", "low_rank": f"rank {self.width}", "mlp": f"MLP {self.depth}x{self.width}"}
        return names[self.kind]


class Training(NamedTuple):
    """One training run. The probes that differ only in their steps are its checkpoints."""

    shape: Shape
    seed: int = 0
    train_size: int | None = None
    """None is every training row."""
    dropout: float = 0.0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
