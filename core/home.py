"""Where the workspace lives."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """Return the workspace's folder: ENCODERSCOPE_HOME, or else one in the user's data folder."""
    return Path(os.environ.get("ENCODERSCOPE_HOME") or platformdirs.user_data_path("encoderscope")).expanduser()
