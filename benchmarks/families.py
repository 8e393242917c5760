"""The largest difference between our vectors and those of each family's own library, on real weights.

    python -m benchmarks.families

The peer reads each text alone, and we read them in padded batches. A model that cannot be downloaded is left out.
"""

import sys

import numpy as np
import pandas as pd
import torch
import transformers
from sentence_transformers import SentenceTransformer

from core.encoders import Encoder, resolve_encoder
from core.encoders.encode import encode_anew
from core.errors import InputError
from core.tasks import load_task

MODELS = {
    "BERT, MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "Multilingual MiniLM": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "MPNet": "sentence-transformers/all-mpnet-base-v2",
    "E5": "intfloat/e5-small-v2",
    "BERT": "google-bert/bert-base-uncased",
    "DistilBERT": "distilbert/distilbert-base-uncased",
    "RoBERTa": "FacebookAI/roberta-base",
    "DeBERTa-v3": "cross-encoder/nli-deberta-v3-base",
    "ALBERT": "albert/albert-base-v2",
    "ModernBERT": "answerdotai/ModernBERT-base",
    "GPT-2": "distilbert/distilgpt2",
    "Llama": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "T5": "google-t5/t5-small",
}


@torch.no_grad()
def peer(encoder: Encoder, texts: list[str]) -> tuple[str, np.ndarray]:
    """Return the name of the model's own library, and the vectors that it gives."""
    if encoder.source.startswith(("sentence-transformers/", "intfloat/")):
        model = SentenceTransformer(encoder.source, device="cpu")
        return "sentence-transformers", model.encode(texts, prompt=encoder.prefix, batch_size=1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder.source)
    model = transformers.AutoModel.from_pretrained(encoder.source, dtype=torch.float32)
    body = model.encoder if model.config.is_encoder_decoder else model
    states = (body(input_ids=tokenizer(text, return_tensors="pt").input_ids).last_hidden_state[0] for text in texts)
    return "transformers", np.array([each.mean(dim=0) for each in states])


def main() -> None:
    short = load_task("film_reviews").rows["text"].head(20).tolist()
    # The long text is beyond ModernBERT's local window.
    texts = [*short, "Why?", "Naïve café owners sell 12 teas. 猫", " ".join(short[:12])]
    print("| Family | Model | Library | Largest difference | Largest value |\n| --- | --- | --- | --- | --- |")
    for family, name in MODELS.items():
        try:
            encoder = resolve_encoder(name)
            ours = encode_anew(pd.DataFrame({"text": texts}), encoder)
        except InputError as error:
            print(error, file=sys.stderr)
            continue
        library, theirs = peer(encoder, texts)
        figures = f"{np.abs(ours - theirs).max():.0e} | {np.abs(theirs).max():.2g}"
        print(f"| {family} | {name.partition('/')[2]} | {library} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
