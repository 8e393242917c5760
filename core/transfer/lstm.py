"""The cells of the published check: pre-train an LSTM on each source, then fine-tune it on a target."""

import pandas as pd

from core.analysis import Tables
from core.storage import atomic
from core.transfer.jobs import LstmJob
from core.transfer.outcomes import hits_table, source_row, warn_of_divergence


def pretrain(job: LstmJob) -> Tables:
    """Train the LSTM on a source, and cache its weights."""
    from core.transfer.lstm_model import train_lstm  # It needs torch.

    if obstacle := job.why_not_trainable():
        return {"pretraining": pd.DataFrame([source_row(job, obstacle=obstacle) | {"epochs": 0}])}
    # A source's test score is not used, so one test row is enough.
    trained = train_lstm(job, job.load().capped(1, splits=("test",)), None)
    if not trained.has_diverged:
        with atomic(job.cache_folder()) as scratch:
            scratch.mkdir()
            trained.model.save_encoder(scratch)
    row = source_row(job, has_diverged=trained.has_diverged)
    return {"pretraining": pd.DataFrame([row | {"epochs": trained.epochs, "dev_score": trained.dev_accuracy}])}


def fine_tune(job: LstmJob) -> Tables:
    """Train the LSTM on a target, from a source's weights if the job has a source, and score it."""
    from core.transfer.lstm_model import train_lstm

    job.sample.require_texts()
    if job.source and not job.source.cache_folder().is_dir():
        pretrain(job.source)  # The cache was cleared since the source was trained.
    task = job.load()
    trained = train_lstm(job, task, job.source.cache_folder() if job.source else None)
    if trained.has_diverged:
        warn_of_divergence(job.label, job.name)
    names = {**job.names, "seed": str(job.seed)}
    row = {**names, **trained.columns(task)}
    del row["loss"]  # The LSTM is not calibrated, so its log-loss would mostly measure overconfidence.
    return {"trainings": pd.DataFrame([row]), "hits": hits_table([trained], task, **names)}
