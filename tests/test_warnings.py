"""A warning keeps its facts wherever it travels."""

import copy
import pickle

from core.warnings import WarningRecord


def test_a_record_survives_a_cache_or_another_process():
    record = WarningRecord("'x' is rare.", "rare_class", caution=False, about="reviews", cites="'x'")
    for other in pickle.loads(pickle.dumps(record)), copy.deepcopy(record):
        assert other.as_dict() == record.as_dict()
