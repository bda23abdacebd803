"""The texts of a task that can be labelled, and what the answers so far make of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pet.config.params import Params
from pet.data.answers import Answer, standing
from pet.data.dataset import Dataset
from pet.data.formats.grid import fold
from pet.data.labels import Spelling
from pet.data.limits import MAX_LABEL_CHARACTERS, MAX_LABELS
from pet.data.reviews import Review, reviewed_rows
from pet.data.splits import at_most, split
from pet.errors import PetError, listing
from pet.example import Example, Origin
from pet.labelling.selection import RANDOM_EVERY
from pet.runtime.observer import Observer


@dataclass(frozen=True)
class Labelled:
    """The labels and the labelled rows after some answers."""

    answers: Sequence[Answer]
    labels: list[str]
    rows: dict[str, Example]
    """Every labelled row by its key: the data's first, and then the others as they were given."""
    closed: set[str]
    """The keys of the texts that are labelled or were skipped."""
    checked: set[str]
    """The keys of the texts whose label a person has looked at a second time."""


class Corpus:
    """A task's texts, with the pool that a run with these settings would draw."""

    def __init__(self, data: Dataset, params: Params) -> None:
        """`data` must be loaded for labelling, so that it holds no answer."""
        if data.task.candidates:
            raise PetError("Labelling needs a fixed set of labels, and this task lists candidates.")
        self.data = data
        self.task = data.task
        self.multi_label = bool(data.task.data.multi_label)
        # Every label counts here, and the fits are too quick for self-training.
        sizes = params.split.model_copy(update={"labeled": "all", "unlabeled": "all"})
        ipet = params.ipet.model_copy(update={"generations": 0})
        self.params = params.model_copy(update={"split": sizes, "ipet": ipet})
        given = data.labeled, data.unlabeled, data.test
        sets = split(*given, data.labels, sizes, params.seed, reviewed=data.reviewed)
        self.known = {row.key: row for row in sets.labeled}
        """The rows that the data labels, by their keys."""
        self.rows = self.known | {row.key: row for row in sets.unlabeled}
        """Every text by its key, also those that the pool has no room for."""
        self.pool = [row.key for row in at_most(sets.unlabeled, params.split.unlabeled)]
        """The keys of the pool, in random order."""
        self.reserve = dict.fromkeys(self.pool[::RANDOM_EVERY])
        """The model never picks these, so that they stay a fair sample of the pool."""
        if not self.rows:
            raise PetError("No text is left to label. Check that the test file is not the data.")
        used = {label for row in sets.labeled for label in row.own_labels}
        self._fixed = [x for x in data.labels if x in used or x not in data.new_labels]

    def labelled(self, answers: Sequence[Answer]) -> Labelled:
        """Return the state after these answers. Those to texts that are gone do not count."""
        answers = [answer for answer in answers if answer.text_id in self.rows]
        reviews = {
            key: Review(x.labels or [], f"{self.task.data.answers}, for {key},", None, x.origin)
            for key, x in standing(answers).items()
        }
        typed = (label for review in reviews.values() for label in review.labels)
        labels = self._fixed + Spelling(self.task, self._fixed).unknown(typed)
        texts = (self.rows[key] for key in reviews)
        answered = reviewed_rows(self.task, labels, texts, reviews, Observer())
        rows = self.known | dict(zip(reviews, answered, strict=True))
        looks = Counter(answer.text_id for answer in answers if answer.labels is not None)
        looks.update(self.known.keys())
        looks.update(key for key, row in self.known.items() if row.reviewed)
        closed = rows.keys() | {answer.text_id for answer in answers}
        return Labelled(answers, labels, rows, closed, {key for key in rows if looks[key] > 1})

    def answer(
        self, now: Labelled, key: str, typed: Iterable[str] | None, origin: Origin
    ) -> Answer:
        """Return the answer that gives a text these labels or skips it, or refuse the labels."""
        if key not in self.rows:
            raise PetError(f"This task has no text with the id {listing([key])}.")
        row = self.rows[key]
        if key in now.rows:  # A correction does not change how the text was found.
            origin = now.rows[key].origin
        labels = None if typed is None else sorted({self._label(now, x) for x in typed})
        if labels is not None and len(labels) != 1 and not self.multi_label:
            raise PetError("Each text of this task has one label. Give exactly one.")
        if len({*now.labels, *(labels or [])}) > MAX_LABELS:
            raise PetError(f"A task can have at most {MAX_LABELS:,} labels.")
        seen = row.own_labels
        return Answer(text_id=key, labels=labels, origin=origin, replaces=seen, text=row.excerpt)

    def _label(self, now: Labelled, typed: str) -> str:
        """Return the label that was meant, or a tidy name for a new one."""
        name = " ".join(typed.split())
        if label := Spelling(self.task, now.labels).find(name):
            return label
        if self.task.answers != "words":
            raise PetError(f"This task's labels are {listing(now.labels)}, and it takes no others.")
        if not fold(name) or len(name) > MAX_LABEL_CHARACTERS:
            raise PetError(f"A label needs a name of 1 to {MAX_LABEL_CHARACTERS} characters.")
        if any(c < " " or "\x7f" <= c <= "\x9f" or "\ud800" <= c <= "\udfff" for c in name):
            raise PetError(f"The label {listing([name])} has a broken character. Retype it.")
        if fold(name) in map(fold, self.task.data.missing):
            raise PetError(f"{listing([name])} stands for no label in this task (data.missing).")
        return name

    def to_read(self, now: Labelled) -> tuple[Dataset, list[Example]]:
        """Return the data that members are built on, and the labelled rows outside its pool."""
        # Weak labels were read with a column for each label that the task had at the start.
        same = now.labels == self.data.labels and len(now.labels) > 1

        def plain(rows: Iterable[Example]) -> list[Example]:
            return [row if same else replace(row, weak={}) for row in rows]

        task = self.task.model_copy(update={"metrics": [], "shares": {}})
        pool = plain(self.rows[key] for key in self.pool)
        data = Dataset(task, now.labels, plain(self.known.values()), pool, None)
        in_pool = set(self.pool)
        return data, plain(row for key, row in now.rows.items() if key not in in_pool)
