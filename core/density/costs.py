"""Rough times for fitting probes, for the estimate before a run and for its progress bar."""

from core.analysis import TaskJob
from core.density.baselines import DRAWS
from core.density.spec import EVERY_SIZE_UP_TO, DensityOptions
from core.encoders.encode import width_of

# On two cores of a laptop's kind. A product is one row, one feature and one class.
_SECONDS_A_PRODUCT, _SECONDS_A_FIT = 5e-10, 2e-3
_PASSES_A_FIT = 40
_FITS_A_CHOICE_OF_C = 7


def fit_seconds(job: TaskJob, dimensions: float | None = None) -> float:
    """Of one probe on all training rows, by default on all dimensions."""
    task = job.load()
    features = (dimensions or width_of(task, job.encoder)) * (4 if task.is_pair else 1)
    # With few features the time goes into the softmax, and with few classes into reading the features.
    products = task.in_split("train").sum() * (features + 60) * (len(task.classes) + 4) / 3
    return float(_SECONDS_A_FIT + _PASSES_A_FIT * products * _SECONDS_A_PRODUCT + min(features, 1024) ** 3 * 2e-10)


def full_probe_seconds(job: TaskJob) -> float:
    return _FITS_A_CHOICE_OF_C * fit_seconds(job)


def search_seconds(job: TaskJob, steps: int = EVERY_SIZE_UP_TO) -> float:
    """Each step reads all dimensions once, and refits."""
    return steps * (fit_seconds(job) / _PASSES_A_FIT + fit_seconds(job, steps / 2) / 2)


def probing_seconds(job: TaskJob, options: DensityOptions) -> float:
    width = width_of(job.load(), job.encoder)
    steps = min(options.max_dims or EVERY_SIZE_UP_TO, width)
    refits = steps * fit_seconds(job, steps / 2) / 2
    search = refits * width if options.preset == "published" else search_seconds(job, steps)
    searches = 1 + DRAWS * ("rotation" in options.baselines) + ("untrained" in options.baselines)
    orders = DRAWS * ("random" in options.baselines) + ("pca" in options.baselines)
    whole_fits = full_probe_seconds(job) * (1.5 if options.max_dims else 2.5)
    return len(job.encoder.layers) * (0.3 + whole_fits + (searches + options.resamples / 3) * search + orders * refits)
