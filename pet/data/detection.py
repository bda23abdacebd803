"""What a task gets when it does not say: its columns, and general patterns."""

from collections.abc import Sequence
from itertools import islice
from statistics import fmean

from pet.data.cells import as_text
from pet.data.formats.grid import LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, Records, fold
from pet.data.labels import MISSING_MARKS
from pet.errors import PetError, listing

Columns = dict[str, list[str]]
"""The first rows of a file, as each column's cells that are not empty."""

MARKED = frozenset({"1", "1.0", "true", "yes", "y", "x"})
UNMARKED = frozenset({"0", "0.0", "false", "no", "n"})
_SAMPLED_CHARACTERS = 500
_PATTERNS = {
    "topic": "[ Category: {mask} ] TEXT",
    "sentiment": "TEXT It was {mask}.",
    "intent": "TEXT I want to {mask}.",
}


def general_patterns(fields: Sequence[str]) -> dict[str, str]:
    """Return the templates that suit most tasks, reading these columns."""
    if odd := [name for name in fields if name in ("mask", "sep") or set(name) & set("{}")]:
        raise PetError(f"A pattern cannot name the column {listing(odd)}. Rename it.")
    text = " ".join(f"{{{name}}}" for name in fields)
    return {name: template.replace("TEXT", text) for name, template in _PATTERNS.items()}


def sample_columns(records: Records, rows: int) -> Columns:
    """Collect the start of each cell in the first `rows` records."""
    columns: Columns = {}
    for _, record in islice(records, rows):
        for name, value in record.items():
            cells = columns.setdefault(name, [])
            if text := as_text(value):
                cells.append(text[:_SAMPLED_CHARACTERS])
    return columns


def _named(columns: Columns, names: Sequence[str]) -> list[str]:
    return [column for name in names for column in columns if fold(column) == name]


def _is_prose(values: list[str]) -> bool:
    """Prose is mostly distinct, with several words or many letters of a script without spaces."""
    if len(set(values)) <= len(values) / 2:
        return False
    words = fmean(sum(word[:1].isalpha() for word in value.split()) for value in values)
    return words >= 3 or fmean(sum(c >= "\u0e00" for c in value) for value in values) >= 6


def text_columns(sample: Columns, label_columns: Sequence[str], source: str) -> list[str]:
    """Return a column with a usual name for text, and its title; else all that read like prose.

    A column that is mostly empty beside a full one holds remarks, whatever its name.
    """
    taken = set(map(fold, label_columns))
    rest = {name: values for name, values in sample.items() if fold(name) not in taken}
    titles = _named(rest, TITLE_NAMES)
    prose = [name for name, values in rest.items() if _is_prose(values)]
    fullest = max((len(rest[name]) for name in prose if name not in titles), default=0)
    filled = {name: values for name, values in rest.items() if len(values) > fullest / 2}
    prose = [name for name in prose if name in filled]
    usual = sorted(_named(filled, TEXT_NAMES), key=lambda name: fold(name) == "comment")
    if usual:
        body = usual[0]
        rivals = [name for name in prose if name != body and name not in titles]
        doubtful = fold(body) == "comment" or (fold(body) != "text" and body not in prose)
        if not (doubtful and rivals):
            title = [name for name in titles if rest[name]][:1]
            return [*title, body]
    elif prose:
        return prose
    elif len(rest) == 1 and "id" not in map(fold, rest):
        [(name, values)] = rest.items()
        if any(map(str.isalpha, "".join(values))):
            return [name]
    found = f"it has {listing(rest)}" if rest else "it has no rows, or only labels"
    if empty := [name for name, values in rest.items() if not values]:
        found += f", with nothing under {listing(empty)}"
    raise PetError(
        f"Cannot tell which column of {source} holds the text; {found}. Name it in "
        "data.text_columns (`pet init --text`)."
    )


def _is_indicator(values: list[str]) -> bool:
    """A few other values are mistakes, which are reported with their rows later."""
    given = [value for value in map(fold, values) if value not in MISSING_MARKS]
    return sum(value in MARKED or value in UNMARKED for value in given) > 0.8 * len(given)


def _repeats(values: list[str], rows: int) -> bool:
    """Return whether a column's values repeat as labels do, or tick some of the rows."""
    distinct = set(map(fold, values))
    ticks = len(values) < rows and len(distinct) == 1 and distinct <= MARKED
    return ticks or (1 < len(distinct) < len(values) and not _is_prose(values))


def _is_partly_filled(values: list[str], rows: int) -> bool:
    """Return whether a column holds a few labels, and nothing in most rows."""
    given = [value for value in map(fold, values) if value not in MISSING_MARKS]
    return len(given) < rows / 2 and 1 < len(set(given)) <= len(given) / 2


def indicator_columns(sample: Columns, labels: Sequence[str] | None) -> list[str]:
    """Return the columns, one a label, that mark each text's labels with 1 and 0, if any do."""
    if labels:
        own = _named(sample, list(map(fold, labels)))
        return own if len(own) == len(labels) else []
    rows = max(map(len, sample.values()), default=0)
    repeating = [name for name in sample if _repeats(sample[name], rows)]
    likely = [name for name in repeating if _is_partly_filled(sample[name], rows)] or repeating
    if _named(sample, LABEL_NAMES) or not all(_is_indicator(sample[name]) for name in likely):
        return []
    # A label that no row has yet is a column of zeros.
    sizes = {len(sample[name]) for name in likely}
    unused = [k for k, v in sample.items() if len(v) in sizes and set(map(fold, v)) <= UNMARKED]
    return [name for name in sample if name in likely + unused] if len(likely) > 1 else []


def label_column(sample: Columns, source: str, required: bool) -> str | None:
    """Return the column named `label`, or the only one that is named or filled like labels."""
    usual = _named(sample, LABEL_NAMES)
    if not (usual or required):
        return None
    rows = max(map(len, sample.values()))
    repeating = [name for name in sample if _repeats(sample[name], rows)]
    partly = [name for name in repeating if _is_partly_filled(sample[name], rows)]
    if named := _named(sample, ["label"]) or [name for name in usual if name in partly]:
        candidates = named
    elif len(usual) == 1:
        # A full `Category` may have come with the export, and the user's labels lie elsewhere.
        candidates = usual + partly if len(sample[usual[0]]) in (0, rows) and required else usual
    else:
        candidates = partly or usual or repeating
    if len(candidates) != 1:
        raise PetError(
            f"Cannot tell which column of {source} holds the labels; it could be "
            f"{listing(candidates or sample)}. Name it with --label, or give the labels of "
            "unlabelled texts with --labels. If there are no labels yet, add --no-labels."
        )
    return candidates[0]


def require_header(sample: Columns, label: str, source: str) -> None:
    """Refuse a label column named like one of its own cells, since a row of data named it."""
    if fold(label) not in LABEL_NAMES and fold(label) in map(fold, sample.get(label, [])):
        raise PetError(
            f"{source} seems to have no header. Name its columns, as in --columns label,text."
        )
