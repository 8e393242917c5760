"""Static models, of model2vec or sentence-transformers: a text is the mean of its tokens' vectors."""

import json
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Encoding, Tokenizer

from core.encoders import files
from core.encoders.encoder import Encoder
from core.encoders.sentence_settings import modules_of, optional_json
from core.errors import InputError


class StaticEncoder:
    """A loaded table of token vectors, with its tokenizer."""

    def __init__(self, encoder: Encoder) -> None:
        root, _ = files.locate(encoder.source, encoder.revision, weights=True)
        config, modules = optional_json(root / "config.json"), dict(modules_of(root))
        folder = modules.get("StaticEmbedding", root)
        try:
            arrays = load_file(folder / "model.safetensors")
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self.table = arrays["embeddings" if "embeddings" in arrays else "embedding.weight"].astype(np.float32)
        except Exception as error:  # tokenizers has no error class of its own
            raise InputError(
                f"{encoder.name} is a static model whose model.safetensors or tokenizer.json cannot be read. "
                "Download or save it again."
            ) from error
        self.tokenizer.no_padding()
        # model2vec can let tokens share a row of the table, each with a weight of its own.
        self.rows, self.weights = arrays.get("mapping"), arrays.get("weights")
        self.encoder, self.normalises = encoder, config.get("normalize", "Normalize" in modules)
        # model2vec leaves unknown tokens out, and sentence-transformers does not.
        self.unknown = self._unknown_id() if "embeddings" in arrays else None

    def _unknown_id(self) -> int | None:
        model = json.loads(self.tokenizer.to_str())["model"]
        return self.tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")

    def _tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        return self.tokenizer.encode_batch([self.encoder.prefix + text for text in texts], add_special_tokens=False)

    def truncated(self, texts: Sequence[str]) -> list[bool]:
        """Tell for each text whether it is cut, by the encoder's maximum length or by the tokenizer's own."""
        limit = self.encoder.max_length or np.inf
        return [bool(each.overflowing) or len(each.ids) > limit for each in self._tokenize(texts)]

    def encode(self, texts: Sequence[str], spans: np.ndarray | None) -> dict[int, np.ndarray]:
        """Return (texts, width) as layer 0. A text with no known token gets zeros."""
        vectors = np.zeros((len(texts), self.table.shape[1]), dtype=np.float32)
        for row, encoding in enumerate(self._tokenize(texts)):
            ids = [each for each in encoding.ids[: self.encoder.max_length] if each != self.unknown]
            if not ids:
                continue
            embeddings = self.table[ids if self.rows is None else self.rows[ids]]
            if self.weights is not None:
                embeddings = embeddings * self.weights[ids, None]
            vectors[row] = embeddings.mean(axis=0)
        if self.normalises:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return {0: vectors}
