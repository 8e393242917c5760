import pytest

from core import live
from core.encoders import Encoder, resolve_encoder
from core.errors import InputError

ELSEWHERE = Encoder(name="someone/model", source="someone/model", revision="0" * 40)


def test_only_the_latest_few_models_stay_loaded(monkeypatch):
    monkeypatch.setattr(live, "_models", type(live._models)())
    loads = []
    for key in [0, 1, 2, 3, 0, 4, 0, 1]:
        assert live.loaded(key, lambda key=key: loads.append(key) or key) == key
    assert loads == [0, 1, 2, 3, 4, 1] and len(live._models) == live.MOST_MODELS


@pytest.mark.parametrize(("text", "cause"), [(" \n", "empty"), ("a" * 2001, "2,001 characters")])
def test_an_empty_or_huge_text_gets_its_cause(text, cause):
    with pytest.raises(InputError, match=cause), live.answering(["A film.", text]):
        pass


def test_a_read_only_dashboard_answers_only_with_models_that_it_has(tiny_model, monkeypatch):
    at_hand = resolve_encoder(tiny_model)
    assert live.not_downloaded([at_hand, ELSEWHERE]) == [ELSEWHERE]
    monkeypatch.setenv("ENCODERSCOPE_READ_ONLY", "1")
    with pytest.raises(InputError, match="read-only"), live.answering(["A film."], [ELSEWHERE]):
        pass
    with pytest.raises(InputError, match="read-only"):
        live.download(ELSEWHERE)


def test_a_model_whose_folder_is_gone_is_named_without_its_path(tmp_path):
    with pytest.raises(InputError, match="model gone is not here") as refusal:
        live.not_downloaded([Encoder(name="gone", source=str(tmp_path / "gone"))])
    assert str(tmp_path) not in str(refusal.value)


def test_a_visitor_gets_sixty_answers_a_minute(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(live.time, "monotonic", lambda: now[0])
    limit = live.RateLimit()
    for _ in range(60):
        limit.count()
    with pytest.raises(InputError, match="in a minute"):
        limit.count()
    now[0] = 61
    limit.count()
