"""Options as flags."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from core.analysis.options import Option

Command = Callable[..., None]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the spec, the warnings and all tables as one JSON document.")
]
SPACED: set[str] = set()
"""The flags that take every word up to the next flag."""


def _help(option: Option) -> str:
    notes = [
        option.allowed(),
        f"default: {option.in_words(option.default)}" * bool(option.empty or option.default is not None),
    ]
    return option.help + f"  [{'; '.join(filter(None, notes))}]" * any(notes)


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag(option: Option, *, required: bool) -> inspect.Parameter:
    kind = list[str] if option.many else option.type if option.type in (int, float, bool) else str
    metavar = None if option.type is bool else ("N" if option.is_number else option.name.upper()) + "..." * option.many
    variable = "ENCODERSCOPE_SCHEDULER" if option.name == "scheduler" else None
    about = typer.Option(help=_help(option), metavar=metavar, envvar=variable, show_default=False)
    if option.spaced:
        SPACED.add(option.flag)
    return _parameter(option.name, Annotated[kind | None, about], inspect.Parameter.empty if required else None)


def argument(option: Option, metavar: str, *, required: bool = True) -> inspect.Parameter:
    about = typer.Argument(metavar=metavar, help=option.help, show_default=False)
    kind = list[str] if option.many else str
    return _parameter(option.name, Annotated[kind | None, about], inspect.Parameter.empty if required else None)


def with_flags(
    options: Iterable[Option], *, first: Iterable[inspect.Parameter] = (), required: Iterable[str] = ()
) -> Callable[[Command], Command]:
    """Give a command a flag for each option. Its `**` parameter gets those that were set."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        parameters = [*first, *(_flag(option, required=option.name in required) for option in options)]
        parameters += [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.kind != each.VAR_KEYWORD]

        def flagged(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if value is not None})

        flagged.__doc__ = command.__doc__
        flagged.__dict__["__signature__"] = inspect.Signature(parameters)
        flagged.__annotations__ = {each.name: each.annotation for each in parameters}
        return flagged

    return decorate
