"""InferSent (Conneau et al. 2017, arXiv:1705.02364): a bidirectional LSTM over word vectors, with max pooling.

The authors' first version lets the zeros of padding into the maximum, so that a vector depends on its batch. Here every
text gets the vector that it would get alone.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

from core.devices import best_device
from core.encoders import tokens
from core.encoders.encoder import Encoder, infersent_files
from core.encoders.word_files import read_word_vectors
from core.errors import InputError
from core.progress import report

_BATCH_TOKENS = 4096
_LSTM = "enc_lstm."


class InferSent:
    """A loaded InferSent. Its file of word vectors is large, so only the words of `texts` are kept."""

    def __init__(self, encoder: Encoder, texts: Sequence[str]) -> None:
        state, words, _ = infersent_files(encoder.source, encoder.revision)
        self.is_second = "infersent2" in state.name.lower()
        self.start, self.end = ("<p>", "</p>") if self.is_second else ("<s>", "</s>")
        self.device = best_device()
        self.lstm = _lstm(state).to(self.device)
        report(0, f"Reading the word vectors of {words.name}")
        self.rows, table = read_word_vectors(words, {word for text in texts for word in self._words(text)})
        self.table = torch.from_numpy(table).to(self.device)
        if table.shape[1] != self.lstm.input_size:
            raise InputError(
                f"{state.name} reads word vectors of {self.lstm.input_size} dimensions, and {words.name} has "
                f"{table.shape[1]}. Version 1 was trained on glove.840B.300d.txt, and version 2 on crawl-300d-2M.vec."
            )

    def _words(self, text: str) -> list[str]:
        """Split a text into words as the authors' code does, between a start and an end mark."""
        split = NLTKWordTokenizer().tokenize
        words = " ".join(word for sentence in PunktSentenceTokenizer().tokenize(text) for word in split(sentence))
        # The second version was trained on text as Moses splits it.
        return [self.start, *(words.replace(" n't ", "n 't ") if self.is_second else words).split(), self.end]

    @torch.inference_mode()
    def encode(self, texts: Sequence[str], spans: np.ndarray | None) -> dict[int, np.ndarray]:
        """Return (texts, width) as layer 0. Words without a vector are left out."""
        known = [[self.rows[word] for word in self._words(text) if word in self.rows] for text in texts]
        vectors = np.zeros((len(texts), 2 * self.lstm.hidden_size), dtype=np.float32)
        readable = np.flatnonzero(list(map(len, known)))
        batches = list(tokens.sorted_batches([len(known[row]) for row in readable], _BATCH_TOKENS))
        for done, batch in enumerate(batches, 1):
            packed = torch.nn.utils.rnn.pack_sequence([self.table[known[row]] for row in readable[batch]])
            states, _ = torch.nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], padding_value=-torch.inf)
            vectors[readable[batch]] = states.amax(dim=0).cpu().numpy()
            report(done / len(batches), "Encoding")
        return {0: vectors}


def _lstm(path: Path) -> torch.nn.LSTM:
    """Load the released state dict, as tensors alone."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        gates, width = state[f"{_LSTM}weight_ih_l0"].shape
        lstm = torch.nn.LSTM(width, gates // 4, bidirectional=True)
        lstm.load_state_dict({key.removeprefix(_LSTM): state[key] for key in state if key.startswith(_LSTM)})
    except Exception as error:
        raise InputError(
            f"{path.name} is not InferSent's state dict. Give infersent1.pkl or infersent2.pkl as released. "
            "A pickle of a whole model is never opened, since it can run code."
        ) from error
    return lstm.eval()
