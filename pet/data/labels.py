"""What a label column means: one label a text or several, and which cells hold none."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pet.config.task import Task
from pet.data import cells
from pet.data.formats.grid import fold
from pet.data.limits import MAX_LABEL_CHARACTERS
from pet.errors import PetError, listing
from pet.example import Example
from pet.runtime.observer import Observer

Cell = str | tuple[str, ...]
"""A cell of a label column, which holds a text or a list."""
Places = Mapping[Cell, str]
"""The distinct cells that are not empty, each with the file and row where it first appears."""

EMPTY_LIST = "[]"
MISSING_MARKS = frozenset(
    {"na", "n/a", "n.a", "<na>", "nan", "null", "none", "nil", "\\n", "", "-", "--", "–", "—", "?"}
    | {"-1", "-1.0", "-99", "-100", "-999", "missing", "unknown", "unlabeled", "unlabelled"}
    | {"tbd", "todo", EMPTY_LIST}
)
"""What people and programs write for "no label", as `fold` spells it. A full stop folds to ""."""

_ERROR_VALUE = re.compile(r"#(N/A|(REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC)!|NAME\?)")
_WRITTEN_LIST = re.compile(r"""\[(|['"].*['"]|[01](, ?[01]){2,})\]""")
_ITEM = re.compile(r"""'[^']*'|"[^"]*"|[^,\s][^,]*""")
_BITS = {"0": 0, "1": 1}
_SEPARATORS = "|;\n,"
_HASH = re.compile(r"(?<=[^\s#])#(?=\w)")  # doccano joins labels with it; `C#` is one label.


def _items(written_list: str) -> list[str]:
    return [item.strip("'\" ") for item in _ITEM.findall(written_list[1:-1])]


def _tidy(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(" ".join(name.split()) for name in names if name.strip())


def _marks(row: Sequence[Any] | dict[str, Any]) -> dict[Any, Any]:
    return row if isinstance(row, dict) else dict(enumerate(row))


def indicator_columns(labels: Sequence[Any]) -> list[Any] | None:
    """Return the names or positions of the columns, if the labels are rows such as [1, 0, 0]."""
    rows = [row for row in labels if row is not None]
    if not rows or not all(isinstance(row, list | dict) for row in rows):
        return None
    columns = _marks(rows[0]).keys()
    for marks in map(_marks, rows):
        if marks.keys() != columns or any(mark not in (0, 1, None) for mark in marks.values()):
            return None
    return list(columns) if len(columns) > 1 else None


def indicated(row: Any, classes: Sequence[Any], where: str = "A label") -> list[Any] | None:
    """Return the classes that a row of indicators marks, or None if the whole row is missing.

    A dict's keys are its own classes, and `classes` names a list's positions.
    """
    marks = _marks(row or [])
    if all(mark is None for mark in marks.values()):
        return None
    if len(marks) != len(classes):
        raise PetError(
            f"{where} has {len(marks)} indicator columns, but there are {len(classes)} classes. "
            "List one for each column, in order, under labels (in Python, classes=)."
        )
    return [key if isinstance(key, str) else classes[key] for key, mark in marks.items() if mark]


class LabelReader:
    """Reads the cells of a label column, with what the task says of its labels.

    Attributes:
        places: The distinct cells that the caller has met so far, each with its first row.
    """

    def __init__(self, task: Task, labels: Sequence[str] = ()) -> None:
        self.task = task
        self.places: dict[Cell, str] = {}
        declared = [*labels, *(task.labels or []), *task.data.label_names, *task.verbalizer]
        self._declared = set(map(fold, declared))
        self._missing = set(map(fold, task.data.missing))

    def cell(self, value: object, where: str) -> Cell:
        """Return a label column's value as a cell, which is empty if it marks a missing label."""
        name = self.task.data.label_column
        items = list(value) if cells.is_list(value) else None
        if isinstance(value, dict) or any(
            isinstance(item, dict) or cells.is_list(item) for item in items or []
        ):
            raise PetError(f"{where} has {value!r:.80} under {name!r}. Give its label's name.")
        if items is None:
            typed = cells.text(value, name, where)
            if not typed or self._is_missing(typed):
                return ""
            if not _WRITTEN_LIST.fullmatch(typed) or fold(typed) in self._declared:
                return typed
            items = _items(typed)
        names = _tidy([cells.checked(item, name, MAX_LABEL_CHARACTERS, where) for item in items])
        kept = tuple(name for name in names if not self._is_missing(name))
        return "" if not kept and (items or EMPTY_LIST in self._missing) else kept

    def _is_missing(self, typed: str) -> bool:
        if _ERROR_VALUE.fullmatch(typed):
            return fold(typed) not in self._declared
        return bool(self._missing) and fold(typed) in self._missing

    def parts(self, cell: Cell, at_hashes: bool = False) -> tuple[str, ...]:
        """Return the labels that a cell holds if it may hold several. A known label stays whole."""
        if isinstance(cell, tuple):
            return cell
        if fold(cell) in self._declared:
            return _tidy([cell])
        if cell.startswith("[") and cell.endswith("]"):
            return _tidy(_items(cell))
        if separator := next((mark for mark in _SEPARATORS if mark in cell), None):
            return _tidy(cell.split(separator))
        return _tidy(_HASH.split(cell) if at_hashes else [cell])

    def _require_undivided(self, found: Places) -> None:
        """Stop at a cell such as `a,b`, unless none of its parts appears in any other way."""
        divided = {cell: set(map(fold, self.parts(cell, at_hashes=True))) for cell in found}
        groups = {frozenset(parts) for parts in divided.values()}
        groups |= {frozenset([label]) for label in self._declared}
        uses = Counter(part for group in groups for part in group)
        for cell, parts in divided.items():
            joined = isinstance(cell, str) and len(parts) > 1
            if joined and ("|" in cell or any(uses[part] > 1 for part in parts)):
                raise PetError(
                    f"{found[cell]} has {cell!r:.80}, which may be several labels or one. For "
                    "several, set data.multi_label to true (`pet init --multi-label`). For one, "
                    "set it to false (`pet init --single-label`), or list it under labels."
                )

    def _without_indicators(self, found: Places) -> dict[Cell, Cell]:
        """Turn lists such as [1, 0, 0] into the labels that they mark, if all are of that kind."""
        rows = {x: [_BITS.get(item, item) for item in x] for x in found if isinstance(x, tuple)}
        if len(rows) < len(found) or not (columns := indicator_columns(list(rows.values()))):
            return {cell: cell for cell in found}
        names = self.task.labels or list(map(str, columns))
        return {cell: tuple(indicated(row, names, found[cell]) or ()) for cell, row in rows.items()}

    def interpret(self, found: Places) -> tuple[bool, dict[Cell, tuple[str, ...]]]:
        """Return whether the task is multi-label, and the labels that each cell gives.

        Lists of at most one label, as annotation tools export them, make a single-label task.
        """
        several = self.task.data.multi_label
        plain = self._without_indicators(found)
        if several is None and self.task.answers == "words":
            lists = [cell for cell in plain.values() if isinstance(cell, tuple)]
            begins_with_list = isinstance(next(iter(found), ""), tuple)
            several = begins_with_list and any(len(set(cell)) > 1 for cell in lists)
            if not several:
                self._require_undivided(found)
        texts = "".join(cell for cell in found if isinstance(cell, str))
        at_hashes = not any(mark in texts for mark in _SEPARATORS)
        given = {}
        for cell, held in plain.items():
            whole = isinstance(held, str) and not several
            names = _tidy([str(held)]) if whole else self.parts(held, at_hashes)
            if len(set(names)) > 1 and not several:
                raise PetError(
                    f"{found[cell]} has the labels {listing(names)}. Give it one, or set "
                    "data.multi_label to true (`pet init --multi-label`) for a multi-label task."
                )
            for name in names:
                cells.checked(name, self.task.data.label_column, MAX_LABEL_CHARACTERS, found[cell])
            given[cell] = names
        return bool(several), given

    def check_missing_marks(
        self, labeled: list[Example], has_pool: bool, source: str, observer: Observer
    ) -> None:
        """Stop where a label such as `NA` seems to mark the pool; elsewhere, say that it may."""
        typed = Counter(label for row in labeled for label in row.own_labels or [EMPTY_LIST])
        marks = [x for x in typed if fold(x) in MISSING_MARKS and fold(x) not in self._declared]
        others: Counter[str] = Counter()
        for label in typed.keys() - marks:
            others[fold(label)] += typed[label]
        if not marks or others.keys() in ({"1"}, {"+1"}):  # The two classes -1 and 1.
            return
        mark = max(marks, key=typed.__getitem__)
        cause = f"{source} has {mark!r} for the label of {typed[mark]} row(s)."
        as_missing = (
            f"If those rows are unlabelled, list {mark!r} under data.missing "
            f"(`pet init --missing {mark!r}`; in Python, missing=)."
        )
        as_label = (
            "If none of the labels applies to them, set data.multi_label to true "
            "(`pet init --multi-label`)."
            if mark == EMPTY_LIST
            else "If it is a real label, list all the labels under labels (`pet init --labels`; "
            "in Python, classes=)."
        )
        # Where all labels are equally common, none is the commonest.
        counts = others.values() or [0]
        commonest = typed[mark] >= max(counts) and typed[mark] > min(counts)
        settled = has_pool or (mark == EMPTY_LIST and self.task.data.multi_label)
        if commonest and not settled:
            raise PetError(
                f"{cause} That is the commonest label, and no label is empty. "
                f"{as_missing} {as_label}"
            )
        observer.note(f"{cause} It is learnt as an answer. {as_missing}")


def labelled(row: Example, names: Collection[str] | None, multi_label: bool) -> Example:
    """Return the row with these labels. If `names` is None, the row stays unlabelled."""
    if names is None:
        return row
    return row.with_labels(names) if multi_label else replace(row, label=next(iter(names), None))


class Spelling:
    """Spells each label as the task does, whatever its letter case or code in the data."""

    def __init__(self, task: Task, labels: list[str]) -> None:
        self._labels = labels
        self._exact = {label: label for label in labels} | task.data.label_names
        self._alike: dict[str, set[str]] = defaultdict(set)
        for typed, label in self._exact.items():
            self._alike[fold(typed)].add(label)

    def find(self, typed: str) -> str | None:
        """Return the one label that `typed` stands for, if there is one."""
        alike = self._alike.get(fold(typed), set())
        return self._exact.get(typed) or (next(iter(alike)) if len(alike) == 1 else None)

    def unknown(self, typed: Iterable[str]) -> list[str]:
        """Return the names that stand for no label, each as it was first spelt."""
        first: dict[str, str] = {}
        for name in typed:
            if not self.find(name):
                first.setdefault(fold(name), name)
        return list(first.values())

    def label(self, typed: str | None, where: str) -> str:
        """Return the label that `typed` stands for, or refuse it in the name of `where`."""
        if typed is None or (found := self.find(typed)) is None:
            has = f"the label {typed!r}" if typed else "no label"
            raise PetError(
                f"{where} has {has}; the labels are {listing(self._labels)}. Mend the row, or "
                "add its label under labels or data.label_names."
            )
        return found

    def respelt(self, row: Example, source: str) -> Example:
        """Return the row with the task's spelling, or refuse a label that the task lacks."""
        where = f"{source}, row {row.line},"
        if row.labels is not None:
            return row.with_labels(self.label(label, where) for label in row.labels)
        label = self.label(row.label, where)
        return row if label == row.label else replace(row, label=label)


def note_single_examples(labeled: list[Example], observer: Observer) -> None:
    """Warn of labels with one example, which are often typing mistakes or a row of totals."""
    counts = Counter(label for row in labeled for label in row.own_labels)
    single = {x: row for row in labeled for x in row.own_labels if counts[x] == 1}
    if single:
        observer.note(
            f"Warning: only one example has the label {listing(single)} (first in row "
            f"{next(iter(single.values())).line}). Mend the row if it is a typing mistake or a "
            "total; otherwise, label more examples."
        )
