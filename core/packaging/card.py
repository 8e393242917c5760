"""Say what a package is, how well it scores and how fast it runs: in a sentence or two, and as its README."""

import json
from dataclasses import dataclass
from typing import Any

import onnxruntime

from core import __version__
from core.packaging.checking import Comparison

_ANSWERS = {
    "classes": '{"label": ..., "probability": ...}',
    "multilabel": '{"label": [...], "probability": that of the least certain label}',
    "scores": '{"label": the score, "probability": None}',
    "vectors": '{"vector": [...]}',
}
_CARD = """# {description}

{summary}

```bash
pip install "onnxruntime>={runtime}" tokenizers numpy
python predict.py < texts.txt    # {line} on each line; prints JSON Lines
```

```python
from predict import predict

predict([{example}])  # [{answer}]
```
{labels}
## How it was checked

{checks}

Encoderscope {version} made it. The speeds are processor time on one core of the machine that it was made on, with the
tokenizer, at a mean of {tokens:.0f} tokens. `Model.load(threads=0)` in predict.py uses every core. The figures say
nothing about other kinds of text. The licences of the models and of the data that it was made from apply.

## The graph

model.onnx runs in ONNX Runtime. It takes int64 arrays of (sequences, tokens) that are padded on the right, and gives
(rows, {outputs}) in float32. {reading}
predict.py shows how a text becomes token ids, from tokenizer.json and settings.json.
"""


@dataclass(frozen=True)
class Facts:
    """What was measured of a package. It holds no text and no path."""

    description: str
    settings: dict[str, Any]
    metric: str | None
    run_score: float | None
    on_dev: Comparison
    """On the validation set or, where `on_test` is None, on built-in sentences."""
    int8_on_dev: Comparison | None
    """The same for the graph in int8, if one was tried."""
    on_test: Comparison | None
    mean_tokens: float
    max_tokens: int | None
    texts_per_second: float
    single_texts_per_second: float

    @property
    def metric_name(self) -> str:
        return (self.metric or "score").replace("_", " ")

    def summary(self) -> str:
        """Return its precision, its test score and its speed in two sentences."""
        precision, test = self.settings["precision"], self.on_test
        if test and test.score is not None:
            quality = (
                f"In {precision} its {self.metric_name} is {test.score:.3f} on {test.rows:,} test rows, where the "
                f"original's is {test.source_score:.3f}."
            )
        elif test:
            quality = f"In {precision} it has {self.agreement(test)} on {test.rows:,} test texts."
        else:
            quality = f"In {precision} it has {self.agreement(self.on_dev)} on {self.on_dev.rows} built-in sentences."
            if self.run_score is not None:
                quality += f" In its run, the original's test {self.metric_name} was {self.run_score:.3f}."
        unit = "pair" if len(self.settings["prefixes"]) == 2 else "text"
        return (
            f"{quality} On one core it takes {1000 / self.single_texts_per_second:,.2f} ms for one {unit}, and answers "
            f"{self.texts_per_second:,.0f} {unit}s a second in batches."
        )

    def agreement(self, comparison: Comparison) -> str:
        """Return in words how near the package's answers are to the original's."""
        if self.settings["gives"] == "vectors":
            return f"a mean cosine of {comparison.agreement:.4f} to the original"
        if self.settings["gives"] == "scores":
            return f"a correlation of {comparison.agreement:.4f} with the original"
        return f"{comparison.agreement:.1%} of the original's answers"


def card_of(facts: Facts) -> str:
    """Return a package's README. The labels stand in JSON, where Markdown leaves them alone."""
    settings, labels = facts.settings, ""
    takes_pairs = len(settings["prefixes"]) == 2
    if settings["gives"] in ("classes", "multilabel"):
        listed = json.dumps(settings["labels"], ensure_ascii=False)
        labels = f"\nThe labels, in the order of the graph's outputs, are:\n\n```json\n{listed}\n```\n"
    reading = [f"A sequence is truncated to {facts.max_tokens:,} tokens."] if facts.max_tokens else []
    if takes_pairs and not settings["joins_pairs"]:
        reading.append("The two texts of a pair are two sequences, one after the other.")
    return _CARD.format(
        description=facts.description,
        summary=facts.summary(),
        runtime=onnxruntime.__version__,
        line="two texts with a tab between them" if takes_pairs else "a text",
        example='("A text.", "Its partner.")' if takes_pairs else '"A text."',
        answer=_ANSWERS[settings["gives"]],
        labels=labels,
        checks="\n".join(f"- {line}" for line in _checks(facts)),
        version=__version__,
        tokens=facts.mean_tokens,
        outputs=settings["outputs"],
        reading=" ".join(reading),
    )


def _checks(facts: Facts) -> list[str]:
    """Return a sentence for each comparison with the original."""
    rows = f"{facts.on_dev.rows:,} validation rows" if facts.on_test else "built-in sentences"
    lines = [f"In float32 the graph gave the original's outputs, up to rounding, on {rows}."]
    int8, is_int8 = facts.int8_on_dev, facts.settings["precision"] == "int8"
    if int8:
        line = f"In int8 it had {facts.agreement(int8)} there"
        if int8.score is not None:
            line += f", and its {facts.metric_name} was {int8.score:.3f} against {int8.source_score:.3f}"
        lines.append(f"{line}." if is_int8 else f"{line}, so it stays in float32.")
    if is_int8:
        lines.append("In int8 a text's outputs vary slightly with the other texts of its batch.")
    if not facts.on_test:
        return [*lines, "The rows of its run were not at hand, so the package itself was not scored."]
    lines.append(f"On the test rows, which chose nothing, it had {facts.agreement(facts.on_test)}.")
    if facts.run_score is not None:
        lines.append(f"On all the test rows of its run, the original's {facts.metric_name} was {facts.run_score:.3f}.")
    return lines
