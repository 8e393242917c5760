"""A Hugging Face model for the real training: the mean of its last layer, with a logistic output."""

from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_model as load_weights
from safetensors.torch import save_model as save_weights
from torch import nn

from core.encoders import Encoder, files
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.tokens import padded
from core.tasks import Task


class HubClassifier(nn.Module):
    """A pair is read as one input, as is usual in fine-tuning."""

    def __init__(self, task: Task, max_length: int, pretrained: Path | None, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.tokenizer = load_tokenizer(encoder.source, encoder.revision)
        self.body = load_model(encoder.source, encoder.revision)
        sides = [[encoder.prefix + text for text in task.rows["text"]]]
        sides += [task.rows["text_b"].tolist()] if task.is_pair else []
        encoded = self.tokenizer(*sides, truncation=True, max_length=min(max_length, encoder.max_length or max_length))
        self.inputs = {
            name: [ids or [0] for ids in encoded[name]] for name in ("input_ids", "token_type_ids") if name in encoded
        }
        self.lengths = np.array([len(ids) for ids in self.inputs["input_ids"]])
        self.head = nn.Linear(self.body.config.hidden_size, len(task.classes))
        if pretrained:
            load_weights(self.body, pretrained / "model.safetensors")

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        device, batch = self.head.weight.device, {}
        for name, values in self.inputs.items():
            filler = self.tokenizer.pad_token_id if name == "input_ids" else 0
            batch[name], batch["attention_mask"] = padded([values[row] for row in rows], filler)
        states = self.body(**{name: tensor.to(device) for name, tensor in batch.items()}).last_hidden_state
        mask = batch["attention_mask"].to(device)[:, :, None]
        return self.head((states * mask).sum(dim=1) / mask.sum(dim=1))

    def optimisers(self, learning_rate: float) -> list[torch.optim.Optimizer]:
        # A new head at the body's step size would still be random when a small target runs out.
        groups = [{"params": self.body.parameters()}, {"params": self.head.parameters(), "lr": 20 * learning_rate}]
        return [torch.optim.AdamW(groups, lr=learning_rate, fused=True)]

    def save_body(self, folder: Path) -> None:
        save_weights(self.body, str(folder / "model.safetensors"))

    def save_encoder(self, folder: Path) -> None:
        """As `AutoModel.from_pretrained` reads it. An encoder-decoder model gets its decoder back, unchanged."""
        original, _ = files.locate(self.encoder.source, self.encoder.revision, weights=True)
        whole = transformers.AutoModel.from_pretrained(
            original, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        (whole if type(whole) is type(self.body) else whole.get_encoder()).load_state_dict(self.body.state_dict())
        whole.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
