import numpy as np
import pytest

from core.encoders import resolve_encoder
from core.probes.splits import label_codes
from core.training.classifier import Classifier, texts_of
from core.training.static import fit_static


@pytest.mark.slow
def test_a_static_model_learns_a_keyword_and_fits_nothing_on_the_texts_that_it_will_read(small_bert, keyword_task):
    task, source = keyword_task(), Classifier.pooled(resolve_encoder(small_bert()))
    train, dev, test = (texts_of(task.rows[task.in_split(split)]) for split in ("train", "dev", "test"))
    truth = {split: label_codes(task)[task.in_split(split)] for split in ("train", "dev", "test")}
    targets = np.eye(len(task.classes))[truth["train"]]

    def score(model):
        return np.mean(model(dev).argmax(axis=1) == truth["dev"])

    model = fit_static(source, train, targets, score, will_read=[*dev, *test])
    assert np.mean(model(test).argmax(axis=1) == truth["test"]) > 0.9
    np.testing.assert_allclose(model(test[:1]), model(test)[:1], atol=1e-5)
    np.testing.assert_allclose(fit_static(source, train, targets, score, will_read=dev)(dev), model(dev), atol=1e-3)
    assert np.isfinite(model([("",)])).all()
