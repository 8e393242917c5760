"""Predict which other task to pre-train on, and check the prediction by real training."""

import lazy_loader

# The public names are in __init__.pyi. They load on first use, so that --help need not import pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
