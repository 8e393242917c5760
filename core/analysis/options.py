"""An option is one field of a frozen model. Flags, widgets, Python keywords and the docs' tables derive from it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from core.errors import InputError
from core.storage import fingerprint

_LONGEST_RANGE = 10_000
_HIGHEST_LIMIT_SHOWN = 1000
_EXTRAS = ("flag", "group", "empty", "labels", "spaced", "widget")
Model = TypeVar("Model", bound=BaseModel)


def option(default: Any, title: str, help: str, **more: Any) -> Any:
    """Declare an option as a field of a frozen model.

    Args:
        default: Its value where it is not given, or `...` if it must be.
        title: What a form calls it.
        help: One or two sentences for `--help`, the form and the docs.
        more: The keywords of pydantic's `Field`, such as `ge`, and these:
            flag: Its name on the command line and in Python, where that is not the field's.
            group: Its section among the advanced options. With None the form has no widget for it.
            empty: What leaving it empty means, in words.
            labels: What a page calls each choice.
            spaced: Whether its flag takes every word up to the next flag.
            widget: "slider" or "buttons", in place of the default widget for its type.
    """
    extras = {name: more.pop(name) for name in _EXTRAS if name in more}
    return Field(default, title=title, description=help, json_schema_extra=extras, **more)


def _extras(field: FieldInfo) -> dict[str, Any]:
    """Return the keywords of `option` that are not pydantic's."""
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


class Frozen(BaseModel):
    """An immutable pydantic model that raises `InputError`, with a message written for users."""

    # Built on first use, since --help needs the fields alone.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    published: ClassVar[Mapping[str, Any]] = {}
    """The options that `preset="published"` fills in, where they are not given."""

    def __init__(self, **fields: Any) -> None:
        if fields.get("preset") == "published":
            fields = {**self.published, **fields}
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            if isinstance(cause, InputError):
                raise cause from None
            # The rest of the place is a position in a list, or one type of several that would do.
            name = next(iter(first["loc"]), "")
            raise InputError(f"The option '{name}' is not valid. {first['msg']}.") from error

    def only(self, model: type[Model]) -> Model:
        """Return a `model` made of this one's fields of the same names.

        A cell is given no more options than it uses, so that its key does not change with the others.
        """
        return model(**{name: getattr(self, name) for name in model.model_fields})


def identity(model: BaseModel) -> dict[str, Any]:
    """Return all that decides a model's result, as JSON holds it. How its options were typed does not."""
    return model.model_dump(mode="json", exclude={"as_typed"})


def key_of(model: BaseModel, version: int = 1) -> str:
    """Return the name under which a run or a trained model is stored."""
    return fingerprint([version, identity(model)])


@dataclass(frozen=True)
class Option:
    """A field of a spec, described for the command line, the forms, Python and the docs."""

    name: str
    title: str
    help: str = ""
    type: Any = str
    """The type of one value."""
    default: Any = None
    choices: Mapping[Any, str] | None = None
    """The values that it may take, with their labels."""
    many: bool = False
    """Whether it takes a list of values."""
    optional: bool = False
    limits: tuple[tuple[str, float], ...] = ()
    """Pairs such as ("gt", 0) and ("le", 1)."""
    empty: str = ""
    group: str | None = "Options"
    """Its section among the advanced options, or None for no widget."""
    spaced: bool = False
    widget: str = ""
    field: str = ""
    """The name of its field, which `flag` may have replaced as its own name."""
    is_main: bool = False
    """Whether it is shown first. The others are advanced."""
    part: str = ""
    """The field of the spec that it belongs to, if it is not a field of the spec itself."""

    @classmethod
    def of(cls, name: str, field: FieldInfo, part: str = "") -> "Option":
        """Describe a pydantic field. `part` names the field of the spec that holds its model, if there is one."""
        extras, constraints = dict(_extras(field)), list(field.metadata)
        kind, optional = _unwrapped(field.annotation, constraints)
        many = get_origin(kind) is tuple
        if many:
            kind, _ = _unwrapped(get_args(kind)[0], constraints)
        labels = extras.pop("labels", {})
        choices = {each: labels.get(each, each) for each in get_args(kind)} if get_origin(kind) is Literal else None
        return cls(
            name=extras.pop("flag", name),
            title=field.title or name.replace("_", " ").capitalize(),
            help=field.description or "",
            type=str if choices else kind,
            default=None if field.is_required() else field.default,
            choices=choices,
            many=many,
            optional=optional,
            limits=tuple(
                (end, getattr(c, end)) for end in ("ge", "gt", "le", "lt") for c in constraints if hasattr(c, end)
            ),
            field=name,
            part=part,
            **extras,
        )

    @property
    def flag(self) -> str:
        """Its name on the command line, such as --max-rows."""
        return "--" + self.name.replace("_", "-")

    @property
    def is_number(self) -> bool:
        return self.type in (int, float)

    def parse(self, value: Any) -> Any:
        """Turn a value as it was typed into the field's type.

        A list may be given as one value, or as a text with commas or spaces, `all`, `none` and ranges such as `0..9`.
        """
        if not self.many or value is None:
            return value
        if isinstance(value, Mapping):
            value = value.items()
        elif hasattr(value, "tolist"):  # NumPy's integers are not Python's
            value = value.tolist()
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | BaseModel) else [value]
        if self.is_number:
            self._refuse_commas_in_numbers(items)
        if self.choices or self.is_number:
            typed = [item.replace(",", " ").split() if isinstance(item, str) else [item] for item in items]
            items = [each for words in typed for word in words for each in self._values_of(word)]
        if self.choices:
            items = [each for at, each in enumerate(items) if each not in items[:at]]
        return items or (None if self.optional else [])

    def _refuse_commas_in_numbers(self, items: list[Any]) -> None:
        """Refuse a decimal comma: a comma separates the values of a list, so 0,01 would be read as 0 and 1."""
        pattern = r"(?<![\d.])\d+,0\d+"
        if ("gt", 0) in self.limits:  # 0 cannot be a value, so 0,5 is a decimal too
            pattern += r"|(?<![\d.,])0,\d+(?![\d.,])"
        for item in items:
            if isinstance(item, str) and (found := re.search(pattern, item)):
                raise InputError(
                    f"'{found[0]}' in {self.name} has a comma, which separates one value from the next. "
                    "Write decimals with a point, as in 0.01, and thousands without a mark."
                )

    def _values_of(self, word: Any) -> list[Any]:
        """Return the values that one typed word of a list stands for."""
        if not isinstance(word, str):
            return [word]
        if self.choices:
            return {"all": list(self.choices), "none": []}.get(word, [word])
        first, dots, last = word.partition("..")
        try:
            values = range(int(first), int(last) + 1) if dots else [None if word == "all" else float(word)]
        except ValueError:
            raise InputError(f"'{word}' in {self.name} is not a number. Write values such as 16, 64 or 0..9.") from None
        if not values:
            raise InputError(f"The range {word} in {self.name} is empty. Write its lower end first.")
        if values[_LONGEST_RANGE:]:  # len() would overflow on a vast range
            raise InputError(f"The range {word} in {self.name} has over {_LONGEST_RANGE:,} values. Shorten it.")
        return list(values)

    def written(self, value: Any) -> str:
        """Return a value as a person would type it."""
        if isinstance(value, tuple | list):
            return ", ".join("all" if each is None else self.written(each) for each in value)
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(value, BaseModel) and not hasattr(value, "name"):
            return str(getattr(value, "path", "given"))
        if isinstance(value, float):
            return f"{value:.12g}"
        return "" if value is None else str(getattr(value, "name", value))

    def in_words(self, value: Any) -> str:
        """Return a value as a person would type it, or what an empty value means."""
        return self.written(value) or self.empty or "none"

    def allowed(self) -> str:
        """Return its choices or its range in words. A limit that no sensible value reaches is left out."""
        if self.choices:
            return ("some of " if self.many else "") + ", ".join(self.choices)
        words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
        return ", ".join(f"{words[end]} {limit:,}" for end, limit in self.limits if limit < _HIGHEST_LIMIT_SHOWN)


def _unwrapped(annotation: Any, constraints: list[Any]) -> tuple[Any, bool]:
    """Return a type without `| None` and `Annotated`, and whether it may be None.

    The ranges that the annotation declares are appended to `constraints`.
    """
    arms = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kind = next((arm for arm in arms if arm is not NoneType), NoneType)
    if get_origin(kind) is Annotated:
        kind, *notes = get_args(kind)
        constraints += [each for note in notes for each in getattr(note, "metadata", ())]
    return kind, NoneType in arms


def options_of(model: type[BaseModel], part: str = "") -> dict[str, Option]:
    """Return a model's options by name. A field without a description is not an option."""
    found = (Option.of(name, field, part) for name, field in model.model_fields.items() if field.description)
    return {each.name: each for each in found}
