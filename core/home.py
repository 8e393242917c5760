"""Where the workspace lives."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    return Path(os.environ.get("ENCODERSCOPE_HOME") or platformdirs.user_data_path("encoderscope")).expanduser()
