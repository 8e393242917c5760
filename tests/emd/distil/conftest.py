import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from core.emd import DistilSpec
from core.runs import run
from core.storage import copy_model


@pytest.fixture(scope="session")
def teacher(small_bert, keyword_task, tmp_path_factory):
    """A folder with a classifier that knows the keyword task."""
    options = {"teacher_epochs": 5, "batch_size": 16, "epochs": 1, "student_layers": (1,), "variations": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENCODERSCOPE_HOME", str(tmp_path_factory.mktemp("teaching")))
        result = run(DistilSpec(task=keyword_task(), teacher=small_bert(), baselines=False, **options))
        return copy_model(result.tables["models"]["model"].iloc[0], tmp_path_factory.mktemp("ready"))


@pytest.fixture
def spec_for(teacher, keyword_task):
    """Make a spec on the keyword task with its ready teacher."""
    return lambda **options: DistilSpec(**{"task": keyword_task(), "teacher": teacher, "baselines": False, **options})


@pytest.fixture(scope="session")
def outputs_of():
    """Return a saved model's logits on some rows, and its config, by transformers alone."""

    def compute(folder, rows):
        model = AutoModelForSequenceClassification.from_pretrained(folder)
        sides = [rows[side].tolist() for side in ("text", "text_b") if side in rows]
        with torch.no_grad():
            inputs = AutoTokenizer.from_pretrained(folder)(*sides, padding=True, return_tensors="pt")
            return model(**inputs).logits.numpy(), model.config

    return compute
