import re
from dataclasses import replace

import numpy as np
import pytest

from core.errors import InputError
from core.runs import run
from core.storage import workspace
from core.stories import ScorerTraining, StoriesSpec, live
from core.stories.perplexity import log_perplexities
from core.stories.scorer import stored_scorers
from core.stories.store import TYPED_STORY, StoriesRef
from tests.stories.conftest import plot

SENTENCES = ["She wanted a kite in the attic.", "Then she made the kite.", "Then she made the kite.", "She sold it."]
STORY = " ".join(SENTENCES)


def files_in_workspace():
    return {path: path.stat().st_mtime_ns for path in workspace().rglob("*")}


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 4], ids=["one window", "several windows"])
def test_each_sentence_gets_its_perplexity_and_its_repeats_and_nothing_is_stored(models, copies):
    sentences = SENTENCES * copies
    story = " ".join(sentences)
    result = run(StoriesSpec(stories=[StoriesRef.typed(story)], baselines=["perplexity"], language_model=models["gpt"]))
    before = files_in_workspace()
    perplexity, _, table = live.untrained_answer(result, TYPED_STORY, story)
    assert files_in_workspace() == before and live.scorer_at_hand(result) is None
    assert perplexity.value == f"{np.exp(-result.tables['scores']['score'].item()):,.1f}"
    pairs = [(" ".join(sentences[:at]), sentences[at]) for at in (1, 2)]
    one_by_one = np.exp(log_perplexities(pairs, models["gpt"], result.spec.language_model.revision))
    np.testing.assert_allclose(table.data["value"][1:3], one_by_one, rtol=1e-4)
    assert ["repeats “then she made the”" in each for each in table.data["remark"][:4]] == [False, False, True, False]
    with pytest.raises(InputError, match="two sentences"):
        live.untrained_answer(result, TYPED_STORY, "Just one.")


@pytest.mark.slow
def test_a_runs_scorer_answers_as_a_saved_run_would(models, planted_files):
    training = ScorerTraining(corpora=[planted_files[0]], encoder=models["bert"], steps=2, mixed_precision=False)
    result = run(StoriesSpec(stories=[StoriesRef.typed(STORY)], training=training, baselines=[]))
    folder, before = live.scorer_at_hand(result), files_in_workspace()
    score, table, *cautions = live.scorer_answer(result, TYPED_STORY, folder, STORY)
    assert files_in_workspace() == before
    assert score.value == f"{result.tables['scores']['score'].item():.3f}"
    np.testing.assert_allclose(table.data["value"], result.tables["sentences"]["score_without"], atol=1e-6)
    assert "AUC" in cautions[0].text and len(cautions) == 1
    assert "trained on this story" in live.scorer_answer(result, "", folder, " ".join(plot("cake", "park")))[-1].text

    assert live.scorer_at_hand(replace(result, about=result.about.model_copy(update={"imported": True}))) is None
    label = stored_scorers()[str(folder)]
    assert re.match(r"\d\d \w+ \d\d:\d\d · AUC \d\.\d\d · bert trained on corpus, 2 steps", label)
