"""The exports of annotation tools. Each layout is recognised by its own columns, and mapped to a plain table.

The mappings work on tables of text cells, so an export reads the same as JSON, as CSV, from Excel or in a DataFrame.
Where a record holds several answers, it becomes several rows under the same line number.
"""

import ast
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from core.errors import InputError
from core.tasks.formats.headings import find_column
from core.tasks.formats.lists import list_in
from core.tasks.formats.table import Roles, Table, as_cell
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed

EXPORT_HEADINGS = frozenset(["messages", "conversations", "annotations", "annotationid"])
"""Headings that show where the header is, in an export that has none of the usual ones."""
_ANNOTATOR = "annotator"
# Label Studio's kinds of result that label a whole text. Each is also the key of its value.
_WHOLE_TEXT_RESULTS = ("choices", "rating", "number", "taxonomy")
_REGION_KEYS = re.compile(r"""["'](\w*labels)["']: *\[""")
_USER_ROLES, _ASSISTANT_ROLES = ("user", "human"), ("assistant", "gpt", "model")

Answer = tuple[str, dict[str, str]]
"""An annotator, and the cell that they gave for each question."""


class _Unusable(Exception):
    """The export labels something other than whole texts. The argument says what."""


def _value(cell: str) -> Any:
    """Return the list or object in a cell, as JSON or Python writes it, or else the cell itself."""
    if cell.lstrip()[:1] not in ("[", "{"):
        return cell
    items = list_in(cell)
    if items is not None and not re.search(r"\bNone\b|\bnull\b", cell):
        return items
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        return ast.literal_eval(cell.strip())
    return cell


def _values(cell: str) -> list[Any]:
    """Return the items of a cell that stands for a list. A list of one item has become that item by now."""
    value = _value(cell)
    if isinstance(value, list):
        return value
    return [value] if value else []


def _labels_cell(value: Any) -> str:
    """Return one answer as a cell. An empty list says that none of the labels applies, and so stays a list."""
    return "[]" if isinstance(value, list) and not value else as_cell(value)


def _without_rows(table: Table, is_dropped: pd.Series, reason: str, log: Log) -> Table:
    """Drop rows, and record them. The others keep their positions."""
    for line, *cells in table.cells[is_dropped].itertuples():
        log.drop(table.name, line, reason, " | ".join(filter(None, cells)))
    return replace(table, cells=table.cells[~is_dropped], row_lines=table.data_lines())


def _with_fields_unpacked(table: Table, parent: str) -> pd.DataFrame:
    """Return the cells with the fields of a nested object under their own names, such as "text" for "data.text"."""
    cells = table.cells
    if parent in cells:
        objects = [value if isinstance(value, dict) else {} for value in map(_value, cells[parent])]
        fields = pd.DataFrame(objects, cells.index, dtype=object).map(as_cell).astype("str")
        cells = cells.drop(columns=parent).join(fields.add_prefix(f"{parent}."))
    plain = {name: name.removeprefix(f"{parent}.") for name in cells}
    return cells.rename(columns={name: short for name, short in plain.items() if short not in cells})


def _row_for_each_answer(table: Table, cells: pd.DataFrame, answers: Iterable[list[Answer]], log: Log) -> Table:
    """Repeat each row of `cells` for each of its answers, and add the annotator and a column for each question."""
    answers = list(answers)
    is_unanswered = pd.Series([not each for each in answers], cells.index)
    table = _without_rows(replace(table, cells=cells), is_unanswered, "no submitted answer", log)
    if table.cells.empty:
        raise InputError(f"{table.name} holds no submitted answers. Label some texts, and export them again.")
    repeated = cells.loc[cells.index.repeat(list(map(len, answers)))]
    given = pd.DataFrame([answer for each in answers for _, answer in each], repeated.index).fillna("").astype("str")
    annotators = [who or f"answer {number}" for each in answers for number, (who, _) in enumerate(each, 1)]
    imported = repeated.rename(columns={name: f"{name} (imported)" for name in [*given, _ANNOTATOR]})
    cells = pd.concat([imported, given], axis=1).assign(**{_ANNOTATOR: annotators})
    return replace(table, cells=cells, roles=Roles(labels=tuple(given), annotator=_ANNOTATOR))


def _label_studio_json(table: Table, options: ReadOptions, log: Log) -> Table:
    """Read the results of each task's annotations, except for those that were cancelled."""
    other_results: set[str] = set()

    def answer(annotation: dict[str, Any]) -> Answer:
        cells = {}
        for result in annotation.get("result") or []:
            kind, value = result.get("type"), result.get("value") or {}
            if kind not in _WHOLE_TEXT_RESULTS or value.keys() & {"start", "x", "points"}:
                other_results.add(str(kind))
            elif kind == "taxonomy":
                cells[result["from_name"]] = as_cell([" > ".join(path) for path in value[kind]])
            else:
                cells[result["from_name"]] = _labels_cell(value[kind])
        return as_cell(annotation.get("completed_by")), cells

    answers = []
    for cell in table.cells["annotations"]:
        submitted = [answer(each) for each in _values(cell) if not each.get("was_cancelled")]
        answers.append([(who, cells) for who, cells in submitted if cells])
    if other_results and not any(answers):
        raise _Unusable(f"regions or free text ({listed(sorted(other_results))})")
    return _row_for_each_answer(table, _with_fields_unpacked(table, "data").drop(columns="annotations"), answers, log)


def _label_studio_flat(table: Table, options: ReadOptions, log: Log) -> Table:
    """Read CSV and JSON-MIN, which have a row for each annotation, and wrap all but a single choice in an object."""
    cells, regions = table.cells.copy(), {}
    for name in [name for name in cells if name.endswith(".choices")]:
        question, several = name.removesuffix(".choices"), cells.pop(name)
        cells[question] = several.where(several != "", cells.get(question, ""))
    for name, column in list(cells.items()):
        is_wrapped = column.str.match(rf"""\s*\[?\{{["']({"|".join(_WHOLE_TEXT_RESULTS[:3])})["']:""")
        if found := next(filter(None, map(_REGION_KEYS.search, column[column.str.match(r"\s*\[?\{")][:100])), None):
            regions[name] = found[1]
        elif is_wrapped.any():
            values = [next(iter(_values(cell)[0].values())) for cell in column[is_wrapped]]
            cells.loc[is_wrapped, name] = list(map(_labels_cell, values))
    candidates = [name for name in cells if name not in regions and not re.fullmatch(_LABEL_STUDIO_COLUMNS, name)]
    if regions and len(candidates) < 2:
        raise _Unusable(f"regions ({listed(regions.values())})")
    roles = Roles(labels=tuple(candidates), annotator=find_column(table, _ANNOTATOR, "annotator"))
    return replace(table, cells=cells, roles=roles, blanks_are_unlabelled=True)


def _argilla(table: Table, options: ReadOptions, log: Log) -> Table:
    """Read the submitted responses to each question. Drafts, discarded responses and suggestions are no labels."""
    cells = _with_fields_unpacked(table, "fields")
    if "responses" in cells:
        cells = _with_fields_unpacked(replace(table, cells=cells), "responses").rename(
            columns=lambda name: name if name in cells else f"responses.{name}"
        )
    questions = [name for name in cells if name.endswith(".responses") or re.fullmatch(r"responses\.[^.]+", name)]
    answers = []
    for record in cells.to_dict("records"):
        by_user: dict[str, dict[str, str]] = {}
        for question in questions:
            for number, response in enumerate(_argilla_responses(record, question), 1):
                if (response.get("status") or "submitted") == "submitted" and response["value"] is not None:
                    user = as_cell(response.get("user_id")) or f"answer {number}"
                    by_user.setdefault(user, {})[question] = _labels_cell(response["value"])
        answers.append(list(by_user.items()))
    given = [cell for each in answers for _, answer in each for cell in answer.values()]
    if given and all(re.match(r'\[?\{"', cell) or cell == "[]" for cell in given):
        raise _Unusable("spans or rankings")
    details = [f"{question}{part}" for question in questions for part in ("", ".users", ".status")]
    return _row_for_each_answer(table, cells.drop(columns=details, errors="ignore"), answers, log)


def _argilla_responses(record: dict[Any, str], question: str) -> list[dict[str, Any]]:
    """Return a record's responses as objects. The flat export has a list each of values, users and statuses."""
    values = _values(record[question])
    if question.startswith("responses."):
        return values
    users, statuses = (_values(record.get(f"{question}.{part}", "")) for part in ("users", "status"))
    if len(users) == 1 and len(values) != 1:
        values = [values]  # One user's list of several labels.
    users, statuses = users or [None] * len(values), statuses or [None] * len(values)
    responses = zip(values, users, statuses, strict=False)
    return [{"value": value, "user_id": user, "status": status} for value, user, status in responses]


def _prodigy(table: Table, options: ReadOptions, log: Log) -> Table:
    """Read the choices in `accept`, or else the `label` that each row was asked about."""
    if not {"accept", "label"} & set(table.cells) and not options.label:
        raise _Unusable("boxes in images" if "image" in table.cells else "spans or free text")
    answer = table.cells["answer"].str.strip().str.lower()
    table = _without_rows(table, ~answer.isin(["accept", "reject"]), "an ignored or unanswered question", log)
    cells, is_rejected = table.cells, answer[table.cells.index] == "reject"
    annotator = next((name for name in ("_annotator_id", "_session_id") if name in cells), None)
    if options.label == "answer" or ("accept" not in cells and "label" in cells and cells["label"].nunique() == 1):
        # One question was put to every text, so the rejected rows are the other class.
        return replace(table, roles=Roles(labels=("answer",), annotator=annotator))
    table = _without_rows(table, is_rejected, "a rejected label", log)
    if "accept" in cells or "label" not in cells:
        choices = {"accept": table.cells["accept"].replace("", "[]")} if "accept" in cells else {}
        return replace(table, cells=table.cells.assign(**choices), roles=Roles(None, tuple(choices), annotator))

    # A text may be asked about several labels, and by several people. It keeps those that most of them accepted.
    texts = cells.get("text", cells.get("_input_hash"))
    margin = (1 - 2 * is_rejected).groupby([texts, cells["label"]]).transform("sum")
    table = _without_rows(table, margin[table.cells.index] <= 0, "a label that others rejected", log)
    texts = texts[table.cells.index]
    labels = table.cells["label"].groupby(texts).transform(lambda asked: as_cell(sorted(set(asked))))
    table = replace(table, cells=table.cells.assign(label=labels), roles=Roles(labels=("label",)))
    return _without_rows(table, texts.duplicated(), "an answer that was joined to an earlier row", log)


def _doccano(table: Table, options: ReadOptions, log: Log) -> Table:
    """Read a classification project. Its export also holds the texts that nobody has labelled yet."""
    if table.cells["label"].str.match(r"""\[\[?"?\d+"?, *"?\d+"?, *["']""").any():
        raise _Unusable("spans")
    return replace(table, roles=Roles(labels=("label",)), blanks_are_unlabelled=True)


def _chat(table: Table, options: ReadOptions, log: Log) -> Table:
    """Take the assistant's last message as the label, and the user's last message as the text."""
    column = "messages" if "messages" in table.cells else "conversations"
    if not table.cells[column].str.contains(r"""["'](?:role|from)["']""").any():
        return table
    texts, labels, earlier_replies = [], [], set()
    for cell in table.cells[column]:
        turns = [(each.get("role", each.get("from")), _message_text(each)) for each in _values(cell)]
        replies = [content for role, content in turns if role in _ASSISTANT_ROLES]
        labels.append(replies.pop() if turns and turns[-1][0] in _ASSISTANT_ROLES else "")
        texts.append(next((content for role, content in reversed(turns) if role in _USER_ROLES), ""))
        earlier_replies.update(replies)
    # Earlier replies that are labels too belong to few-shot examples.
    if not earlier_replies <= set(labels):
        raise _Unusable("conversations of several turns")
    cells = table.cells.drop(columns=column).rename(columns={"user": "user (imported)"})
    cells = cells.assign(user=pd.array(texts, dtype="str"), assistant=pd.array(labels, dtype="str"))
    candidates = ("assistant", "label") if "label" in cells else ("assistant",)
    return replace(table, cells=cells, roles=Roles(text="user", labels=candidates))


def _message_text(message: dict[str, Any]) -> str:
    content = message.get("content", message.get("value"))
    if not isinstance(content, list):
        return as_cell(content)
    if not all("text" in part for part in content):
        raise _Unusable("messages with images or sound")
    return "\n".join(part["text"] for part in content)


def _qualtrics(table: Table, options: ReadOptions, log: Log) -> Table:
    """Drop the responses that come from previewing or testing the survey. header.py finds the rows of the header."""
    marks = table.cells.filter(["Status", "DistributionChannel"])
    is_trial = marks.isin(["Survey Preview", "Survey Test", "Spam", "preview", "test"]).any(axis=1)
    return _without_rows(table, is_trial, "a preview, a test or spam", log)


class _Layout(NamedTuple):
    tool: str
    keys: tuple[str, ...]
    """Patterns for headings. A table has this layout if each of them matches one of its columns."""
    bookkeeping: str
    """A pattern for the headings of the tool's own columns."""
    read: Callable[[Table, ReadOptions, Log], Table]


_LABEL_STUDIO_COLUMNS = (
    r"(?i)(inner_|annotation[_ ])?id|annotator|agreement|lead_time|project|file_upload|drafts|predictions|meta(\..*)?"
    r"|\w+_(at|by)|(total|cancelled)_\w+|(unresolved_)?comment_(count|authors)"
)
_QUALTRICS_COLUMNS = (
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId|Recipient\w+"
    r"|ExternalReference|Location\w+|DistributionChannel|UserLanguage|Q_\w+"
)
_LAYOUTS = (
    _Layout("Label Studio", ("annotations", r"data(\..+)?"), _LABEL_STUDIO_COLUMNS, _label_studio_json),
    _Layout("Label Studio", ("(?i)annotation[_ ]id", "(?i)annotator"), _LABEL_STUDIO_COLUMNS, _label_studio_flat),
    _Layout("Argilla", (r".+\.responses",), r"id|_server_id|status|.+\.suggestion.*", _argilla),
    _Layout("Argilla", (r"fields(\..+)?", r"responses(\..+)?"), r"id|_server_id|status|suggestions.*", _argilla),
    _Layout("Prodigy", ("answer", "_(input|task)_hash"), r"_\w+|options|config.*|score|priority|meta\..*", _prodigy),
    _Layout("doccano", ("id", "text|data", "label", "Comments"), "id|Comments", _doccano),
    _Layout("chat", ("messages|conversations",), "id", _chat),
    _Layout("Qualtrics", ("ResponseId",), _QUALTRICS_COLUMNS, _qualtrics),
)


def plain_table(table: Table, options: ReadOptions, log: Log) -> Table:
    """Map the export of a known tool to a table with a column of texts and one of labels. Return any other as it is.

    Raises:
        InputError: The export labels regions, spans or conversations, or is not as its tool writes it.
    """
    for layout in _LAYOUTS:
        if all(any(re.fullmatch(key, name) for name in table.cells) for key in layout.keys):
            return _read_layout(table, layout, options, log)
    return table


def _read_layout(table: Table, layout: _Layout, options: ReadOptions, log: Log) -> Table:
    try:
        mapped = layout.read(table, options, log)
    except _Unusable as what:
        raise InputError(
            f"{table.name} is an export ({layout.tool}) of {what}, which cannot be used. Export a project that gives "
            "whole texts a class or a score. For spans, save a table with the columns text, start, end and label."
        ) from None
    except (AttributeError, KeyError, IndexError, TypeError) as error:
        raise InputError(
            f"{table.name} has the columns of an export ({layout.tool}), but a cell is cut short or not as the tool "
            "writes it. Export it again. If it is no such export, keep only the columns of texts and labels."
        ) from error
    if mapped.cells.empty:
        raise InputError(f"{table.name} holds no accepted answers. Label some texts, and export them again.")
    bookkeeping = {name for name in mapped.cells if re.fullmatch(layout.bookkeeping, name)} - {*mapped.roles.labels}
    return replace(mapped, roles=replace(mapped.roles, bookkeeping=frozenset(bookkeeping)))
