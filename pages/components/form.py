"""An analysis's form: a widget for each option of its spec. It always holds the next run."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from core.access import is_shared
from core.analysis import Spec, TaskRef
from core.analysis.options import Option
from core.encoders import Encoder
from core.errors import InputError
from core.figures.phrases import listed
from core.runs.privacy import spec_without_paths
from core.tasks import list_tasks
from core.warnings import collecting_warnings
from pages.components import address
from pages.components.frame import plain
from pages.components.pickers import carried, carry, encoder_choices, names_in, pinned, starting_tasks, task_choices

EDIT = "set."
"""What the address puts before an option that the user has changed."""
_DROPPED = "edits_dropped"
_BINS = Option(
    "bins",
    "Classes for scores",
    "This analysis needs classes, so the scores are cut into bins of about equal size.",
    int,
    3,
    limits=(("ge", 2), ("le", 20)),
)
_NEW_ROWS = Option("new_rows", "Use the new rows", type=bool, default=False)


def upload_key(name: str) -> str:
    """Return the key of an uploader. The key changes for another run, or once edits are dropped, which empties it."""
    return f"upload_{name}_{address.get('run')}_{st.session_state.get(_DROPPED, 0)}"


def drop_edits() -> None:
    """Undo every change that was made to the form."""
    st.session_state[_DROPPED] = st.session_state.get(_DROPPED, 0) + 1
    address.update(without=EDIT)


class Form:
    """The widgets of a spec's options, and the spec that they make.

    Args:
        kind: The spec class.
        shown: The spec of the user's run that fills the form. Without one the form starts from the defaults, and from
            the user's latest tasks and encoders.
        start: Further values for a form that no run fills.
    """

    def __init__(self, kind: type[Spec], shown: Spec | None, start: Mapping[str, Any]) -> None:
        self.kind, self.shown, self.options = kind, shown, kind.options()
        self.edits: dict[str, Any] = {}
        self.problem: InputError | None = None
        """What a special widget refused."""
        self.why_unsuited = kind.why_unsuited
        """Says why a task cannot be run. A page replaces it where that depends on another option."""
        self._given_tasks: dict[str, TaskRef] = {}
        self._drawn: set[str] = set()
        self._bins, self._renewed = _BINS.default, list[str]()
        if shown:
            # A shared dashboard keeps its server's folders to itself.
            self.base = (spec_without_paths(shown) if is_shared() else shown).option_values()
        else:
            self.base = {**kind.start, **self._carried(), **start}
        self._implied = self._by_preset()

    def _carried(self) -> dict[str, Any]:
        """Return the user's latest tasks that suit the analysis, and their latest encoders, by option."""
        values: dict[str, Any] = {}
        for name, option in self.options.items():
            if option.type is TaskRef and not option.optional:
                default = names_in(self.kind.start.get(name, "film_reviews"))
                names = starting_tasks(default, self.kind.least_tasks, lambda task: not self.kind.why_unsuited(task))
                values[name] = names[: None if len(default) > 1 else 1] if option.many else names[0]
            elif option.type is Encoder and option.many and carried("encoders"):
                values[name] = carried("encoders")
        return values

    def _by_preset(self) -> dict[str, Any]:
        """Return the values that a newly picked preset gives to the options that it covers."""
        option = self.options.get("preset")
        if option is None:
            return {}
        usual = self.base.get("preset", option.default)
        preset = address.value_of(EDIT + "preset", replace(option, default=usual))
        if preset == usual:
            return {}
        published = self.kind.parts.get(option.part, self.kind).published
        covered = {
            name: each for name, each in self.options.items() if each.part == option.part and each.field in published
        }
        return {
            name: published[each.field] if preset == "published" else each.default for name, each in covered.items()
        }

    def imply(self, values: Mapping[str, Any]) -> None:
        """Set the values that follow from another choice, before their widgets are drawn."""
        self._implied |= values

    def usual(self, name: str) -> Any:
        """Return the value that an option has until it is edited."""
        return self._implied.get(name, self.base.get(name, self.options[name].default))

    def value(self, name: str) -> Any:
        """Return an option's value as it stands."""
        return self.edits.get(name, self.usual(name))

    def give(self, name: str, value: Any) -> None:
        """Set an option's value from a widget that a page draws by itself."""
        self._drawn.add(name)
        if value != self.usual(name) and (value or self.usual(name)):
            self.edits[name] = value

    def give_task(self, name: str, task: TaskRef) -> None:
        """Set an option to a task that the library does not hold, such as an upload."""
        self._given_tasks[name] = task
        self.give(name, [task] if self.options[name].many else task)

    def skip(self, *names: str) -> None:
        """Draw no widget for these options."""
        self._drawn.update(names)

    def ask(self, name: str, first: tuple[str, ...] = (), **changes: Any) -> Any:
        """Draw an option's widget. `changes` are to fields of its `Option`; `first` are further encoders to offer."""
        option, on_change = replace(self.options[name], **{"default": self.usual(name), **changes}), None
        if option.type is TaskRef:
            option, on_change = task_choices(option), None if option.optional else partial(carry, "tasks")
        elif option.type is Encoder:
            typed = names_in(address.value_of(EDIT + name, encoder_choices(option)))
            option, on_change = (
                encoder_choices(option, typed, first),
                partial(carry, "encoders") if option.many else None,
            )
        value = address.ask(EDIT + name, option, on_change=on_change)
        self._drawn.add(name)
        if address.has(EDIT + name):
            self.edits[name] = value
        if option.type is not TaskRef:
            return value
        replaced, scored = self._replaced(value), self._scored(value)
        if replaced:
            st.caption(f":material/warning: {plain(listed(replaced))} had other rows when this result was made.")
            if address.ask(EDIT + _NEW_ROWS.name, _NEW_ROWS):
                self._renewed, self.edits[name] = replaced, value
        if scored:
            self._bins = address.ask(EDIT + "bins", replace(_BINS, title=f"Classes for {plain(listed(scored))}"))
        return value

    @staticmethod
    def _section(option: Option) -> str | None:
        """Return the title of the expander that holds an option: "" for a main option, and None for no widget."""
        if option.is_main or option.group is None:
            return "" if option.is_main else None
        return "Advanced" if option.group == "Options" else f"Advanced: {option.group.lower()}"

    def ask_all(self, group: str, special: Mapping[str, Callable[["Form"], None]] | None = None) -> None:
        """Draw the options of a section that have no widget yet."""
        for name, option in self.options.items():
            if self._section(option) == group and name not in self._drawn:
                (special or {}).get(name, partial(Form.ask, name=name))(self)

    def lay_out(self, special: Mapping[str, Callable[["Form"], None]] | None = None) -> None:
        """Draw the main options, then an expander for each advanced section.

        `special` draws the options that it names.
        """
        self.ask_all("", special)
        left = (self._section(option) for name, option in self.options.items() if name not in self._drawn)
        for group in dict.fromkeys(filter(None, left)):
            with st.expander(group):
                self.ask_all(group, special)

    def _kept_tasks(self) -> dict[str, TaskRef]:
        """Return the stored tasks of the run that fills the form, which keep the rows that the run had."""
        refs = self.shown.task_refs() if self.shown else ()
        return {ref.name: ref for ref in refs if ref.is_stored() and ref.name not in self._renewed}

    def _replaced(self, picked: Any) -> list[str]:
        """Return the picked tasks that the library holds with other rows than the run had, as after a new upload."""
        kept, names = self._kept_tasks(), []
        for info in list_tasks():
            ref = kept.get(info.name)
            if ref and info.name in names_in(picked):
                bins = ref.options.bins if ref.options and info.is_regression else None
                if ref.digest != (pinned(info, bins) if bins else info).digest:
                    names.append(info.name)
        return names

    def _scored(self, picked: Any) -> list[str]:
        """Return the picked tasks whose scores must be cut into classes."""
        fresh = set(names_in(picked)) - self._kept_tasks().keys() if self.kind.needs_classes else ()
        return [info.name for info in list_tasks() if info.is_regression and info.name in fresh]

    def tasks(self, name: str) -> list[TaskRef]:
        """Pin the tasks that an option names, or refuse them with the reason."""
        if name in self._given_tasks:
            return [self._given_tasks[name]]
        names = names_in(self.value(name))
        if not names:
            raise InputError("No task is picked. Pick one, or add your own on the Tasks page.")
        kept, infos, scored = self._kept_tasks(), {info.name: info for info in list_tasks()}, self._scored(names)
        missing = [each for each in names if each not in kept and each not in infos]
        if missing:
            raise InputError(
                f"This workspace lacks {listed(missing)}. Pick other tasks, or add those on the Tasks page."
            )
        for each in names:
            reason = self.why_unsuited(infos[each]) if each in infos and each not in kept else None
            if reason:
                raise InputError(reason)
        return [kept.get(each) or pinned(infos[each], self._bins if each in scored else None) for each in names]

    def spec(self) -> Spec:
        """Return the spec that the form holds, or raise the reason why it holds none."""
        if self.problem:
            raise self.problem
        values = {**({} if self.shown else self.base), **self._implied, **self.edits}
        for name, option in self.options.items():
            if option.type is TaskRef and (self.value(name) or not option.optional):
                refs = self.tasks(name)
                held = getattr(self.shown, option.field, None)
                if tuple(refs) != (held if option.many else (held,)):
                    values[name] = refs if option.many else refs[0]
        with collecting_warnings():  # the run will raise them
            spec = self.shown.changed(values) if self.shown else self.kind.from_options(values)
        # The shown run's own problems must not block a change to its other encoders.
        new = [each for each in spec.problems() if each not in (self.shown.problems() if self.shown else ())]
        if new:
            raise InputError(new[0])
        return spec
