"""The loaded models and functions among a call's options, turned into what a spec can hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from core.analysis import Spec, TaskRef
from core.analysis.options import Option
from core.encoders import Encoder
from core.errors import InputError
from core.warnings import warn

_NEED_LAYERS = ("layer", "site", "pooling", "max_length", "prefix")


def with_own_encoders(kind: type[Spec], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` are the options by name, with the tasks already pinned."""
    options = kind.options()
    return {
        name: _converted(options[name], value, values) if options[name].type is Encoder else value
        for name, value in values.items()
    }


def _converted(option: Option, value: Any, values: Mapping[str, Any]) -> Any:
    from core.encoders import objects

    is_several = option.many and isinstance(value, list | tuple) and not objects.is_model_with_tokenizer(value)
    items, taken = list(value) if is_several else [value], set[str]()
    if not any(map(objects.is_object, items)):
        return value
    for place, item in enumerate(items):
        if not objects.is_object(item):
            continue
        given = objects.imported(item) if isinstance(item, str) else item
        name = item.strip() if isinstance(item, str) else f"python:{objects.label_of(given)}"
        name += f" {place + 1}" * (name in taken)
        taken.add(name)
        items[place] = objects.saved_copy(given) or _as_function(option, name, given, values)
    return items if option.many else items[0]


def _as_function(option: Option, name: str, given: Any, values: Mapping[str, Any]) -> Encoder:
    from core.encoders import objects
    from core.encoders.encode import pin_function

    function = objects.as_function(given)
    if not option.many:
        raise InputError(
            f"The {option.name} must be a model with layers, and {name} can only be called for its vectors. "
            "Give a name, a folder, or (model, tokenizer) of a stock class in float32."
        )
    if unused := [each for each in _NEED_LAYERS if values.get(each)]:
        warn(f"{name} is called as it is and has one layer, so these do not apply to it: {', '.join(unused)}.")
    refs: Sequence[TaskRef] = values["tasks"]
    rows = Spec(analysis="", max_rows=values.get("max_rows"), seed=values.get("seed", 0))
    return pin_function(name, function, [ref.load().capped(rows.max_rows, seed=rows.seed) for ref in refs])
