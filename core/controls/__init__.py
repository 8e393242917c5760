"""Does the encoder know this, or did the probe learn it?"""

from core.controls.spec import ControlsSpec

__all__ = ["ControlsSpec"]
