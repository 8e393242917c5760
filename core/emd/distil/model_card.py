"""The model card that goes into a trained model's folder."""

import json
from pathlib import Path
from typing import Any

from core import __version__
from core.encoders import Encoder

_HOW = {
    "emd": "by BERT-EMD (Li et al. 2020), with cost attention",
    "emd_softmax": "by BERT-EMD (Li et al. 2020), with the paper's softmax in cost attention",
    "emd_fixed": "by BERT-EMD (Li et al. 2020), with uniform layer weights",
    "skip": "on the teacher's predictions and every M/N-th layer",
    "last": "on the teacher's predictions and final layers",
    "predictions": "on the teacher's predictions",
}
_CARD = """---
library_name: transformers
pipeline_tag: text-classification
---

# A {layers}-layer {kind}

It has {parameters:,} parameters and was trained {how}, with Encoderscope {version}.

```json
{facts}
```

The weights that scored best on dev were kept. The test rows chose nothing. `base_rate` is the score of the best
constant answer. The figures are from one seed, and say nothing about other kinds of text. The licences of the models
and of the data that it was made from apply.

```python
from transformers import AutoModelForSequenceClassification, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(FOLDER)
model = AutoModelForSequenceClassification.from_pretrained(FOLDER)
logits = model(**tokenizer({example}, truncation=True, return_tensors="pt")).logits
```
"""


def public_name(model: Encoder) -> str:
    """A folder's path says nothing to others, and may say too much about its owner."""
    if not Path(model.source).is_absolute():
        return model.name
    return "untrained:" * (model.family == "untrained") + Path(model.source).name


def model_card(
    line: dict[str, Any], facts: dict[str, Any], *, is_pair: bool, joins_pairs: bool, is_regression: bool
) -> str:
    """Names and labels stand in a block of JSON, where Markdown leaves them alone."""
    # A tokenizer with no separator of its own was given a space before the second text.
    second = '"Its partner."' if joins_pairs else '" " + "Its partner, always after a space."'
    return _CARD.format(
        layers=line["layers"],
        kind="scorer" if is_regression else "classifier",
        parameters=line["parameters"],
        how=_HOW.get(line["method"], "on the task's labels"),
        version=__version__,
        facts=json.dumps(facts, indent=1, ensure_ascii=False),
        example=f'"A text.", {second}' if is_pair else '"A text."',
    )
