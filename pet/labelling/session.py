"""One sitting at a task: the next text to ask for, and the answers, which go straight to disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from threading import RLock

from pet.data.answers import Answer, AnswerFile
from pet.data.formats.grid import fold
from pet.errors import PetError
from pet.example import Origin
from pet.labelling.advice import Advice
from pet.labelling.corpus import Corpus, Labelled
from pet.labelling.selection import Reason, next_reason


@dataclass(frozen=True)
class Question:
    """A text to ask for, and why it was picked."""

    key: str
    reason: Reason

    @property
    def origin(self) -> Origin:
        """What an answer to it records."""
        return "random" if self.reason == "random" else "selected"


def questions(corpus: Corpus, now: Labelled, advice: Advice) -> Iterator[Question]:
    """Yield the open texts in the order to ask for them. Without advice, all are random."""
    taken = set(now.closed)
    queues: dict[Reason, Iterable[str]] = {"random": corpus.reserve}
    queues |= advice.queues
    asked = len({x.text_id for x in now.answers if x.origin in ("random", "selected")})
    fair = ["random", "data"] if corpus.task.data.sampling != "chosen" else ["random"]
    sample = sum(row.origin in fair for row in now.rows.values())
    while True:
        order: list[Reason] = [next_reason(asked, sample), "doubtful", "novel", "random"]
        offered = (Question(key, why) for why in order for key in queues.get(why, ()))
        rest = (Question(key, "novel") for key in corpus.rows)
        if not (found := next((x for x in chain(offered, rest) if x.key not in taken), None)):
            return
        taken.add(found.key)
        asked += 1
        sample += found.reason == "random"
        yield found


class Session:
    """Any thread may call it. None of its methods waits for a model.

    Attributes:
        advice: The latest advice, which whoever fits the model replaces.
    """

    def __init__(self, corpus: Corpus, path: Path) -> None:
        self.corpus = corpus
        self.file = AnswerFile(path)
        self.advice = Advice()
        self._lock = RLock()
        self._read = self.file.read()
        self._now = corpus.labelled(self._read)
        self._question: Question | None = None
        self._asked: dict[str, Question] = {}

    def labelled(self) -> Labelled:
        """Return the present state. It is the same object until an answer changes."""
        with self._lock:
            if (answers := self.file.read()) is not self._read:
                self._now = self.corpus.labelled(answers)
                self._read = answers
            return self._now

    def question(self) -> Question | None:
        """Return the text to ask for, which stays the same until it is answered or skipped."""
        with self._lock:
            now = self.labelled()
            if self._question is None or self._question.key in now.closed:
                self._question = next(questions(self.corpus, now, self.advice), None)
            if self._question:
                self._asked[self._question.key] = self._question
            return self._question

    def answer(
        self, key: str, labels: Sequence[str] | None, origin: Origin, seen: Sequence[str] | None
    ) -> list[str] | None:
        """Store the labels of a text, or with None skip it. `seen` is what it was shown to have.

        If someone else has since labelled it otherwise, this returns the labels that are overruled.
        Giving the same answer twice, as after a lost reply, stores it once.
        """
        with self._lock, self.file.editing() as answers:
            now = self.labelled()
            answer = self.corpus.answer(now, key, labels, origin)
            present = now.rows[key].own_labels if key in now.rows else None
            unseen = present != (None if seen is None else sorted(seen))
            repeated = key in now.closed if labels is None else unseen and present == answer.labels
            if not repeated:
                answers.append(answer)
            return present if unseen and not repeated else None

    def undo(self, count: int) -> Answer:
        """Take back the last answer, if there still are `count`, and ask for its text again."""
        with self._lock:
            with self.file.editing() as answers:
                counted = self.labelled().answers
                if not counted:
                    raise PetError("There is no answer to take back.")
                if len(counted) != count:
                    raise PetError("The answers have changed elsewhere, so nothing was undone.")
                last = counted[-1]
                del answers[max(index for index, x in enumerate(answers) if x is last)]
            if last.origin in ("random", "selected") and last.text_id not in self.labelled().closed:
                why: Reason = "random" if last.origin == "random" else "doubtful"
                self._question = self._asked.get(last.text_id, Question(last.text_id, why))
            return last

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {key: fold(" ".join(row.fields.values())) for key, row in self.corpus.rows.items()}

    def search(self, query: str, most: int) -> list[str]:
        """Return the keys of texts that hold all the words, or have the query for a label.

        With no query, they are those of the latest answers.
        """
        now, wanted = self.labelled(), fold(query)
        if not wanted:
            return list(dict.fromkeys(answer.text_id for answer in reversed(now.answers)))[:most]
        words = wanted.split()
        named = (key for key, row in now.rows.items() if wanted in map(fold, row.own_labels))
        holding = (key for key, text in self._folded.items() if all(x in text for x in words))
        found = dict.fromkeys(chain(islice(holding, most), islice(named, most)))
        return sorted(found, key=lambda key: key in now.rows)[:most]

    def suspects(self) -> list[str]:
        """Return the keys of the texts whose labels look wrong, and have not been checked."""
        return self.advice.unchecked(self.labelled())
