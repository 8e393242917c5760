"""Look inside text encoders: `encoderscope.density(data, encoder=...)`, and likewise every other analysis.

The engine is the package `core`. Each name here loads on first use, and __init__.pyi lists them for editors.
"""

import importlib.util as _import_system
import pkgutil as _pkgutil
from pathlib import Path as _Path

_engine = _import_system.find_spec("core")
_found = _engine and (_engine.origin or "".join(_engine.submodule_search_locations or ()))
if _found and _Path(_found).resolve().parents[1] != _Path(__file__).resolve().parents[1]:
    raise ImportError(
        f"Encoderscope's engine is the package 'core', and your own {_found.removesuffix('__init__.py')} hides it. "
        "Rename yours, or start Python in another folder."
    )

from core import InputError, __version__  # noqa: E402, F401

_NAMES = {
    "Result": "core.api.result:Result",
    "load_result": "core.api.result:load_result",
    "Probe": "core.density.saved_probe:Probe",
    "load_probe": "core.density.saved_probe:load_probe",
    "Eraser": "core.ablate.saved_eraser:Eraser",
    "load_eraser": "core.ablate.saved_eraser:load_eraser",
}


def __dir__() -> list[str]:
    from core.analysis.registry import ANALYSES

    return ["InputError", "__version__", *_NAMES, *ANALYSES]


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name in _NAMES:
        return _pkgutil.resolve_name(_NAMES[name])
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module 'encoderscope' has no attribute '{name}'")
    from core.api.functions import function_for

    return function_for(name)
