import pytest

from tests.encoders.conftest import built, texts

__all__ = ["built", "texts"]


@pytest.fixture(scope="session")
def model(small_bert):
    return small_bert(3)
