"""The work of fitting probes, for the estimate before a run and for its progress bar."""

from core.analysis import TaskJob
from core.costs import Work
from core.density.spec import EVERY_SIZE_UP_TO
from core.encoders.encode import width_of

FITS_TO_CHOOSE_C = 7
_PASSES_A_FIT = 40
_LARGEST_FACTORED = 1024


def fit_work(job: TaskJob, dimensions: float | None = None) -> Work:
    """Count the work of fitting one probe on all training rows, by default on all dimensions."""
    task = job.load()
    features = (dimensions or width_of(task, job.encoder)) * (4 if task.is_pair else 1)
    # With few features the time goes into the softmax, and with few classes into reading the features.
    one_pass = task.in_split("train").sum() * (features + 60) * (len(task.classes) + 4) / 3
    return Work(steps=1, elements=float(_PASSES_A_FIT * one_pass), flops=24.0 * min(features, _LARGEST_FACTORED) ** 3)


def search_work(job: TaskJob, steps: int = EVERY_SIZE_UP_TO) -> Work:
    """Count the work of a search by the score test, in which each step reads all dimensions once and refits."""
    return steps * (fit_work(job) * (1 / _PASSES_A_FIT) + fit_work(job, steps / 2) * 0.5)
