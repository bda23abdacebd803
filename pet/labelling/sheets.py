"""Labelling in a spreadsheet: the rows that `pet suggest` writes, and the answers in a sheet."""

from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

from pet.data.answers import Answer, standing
from pet.data.formats.grid import Record, fold
from pet.data.labels import Spelling
from pet.data.reviews import (
    REVIEW_CURRENT,
    REVIEW_KEY,
    REVIEW_LABEL,
    REVIEW_REASON,
    check_overruled,
    read_sheet,
)
from pet.data.writing import label_cell
from pet.errors import PetError, listing
from pet.example import Origin
from pet.labelling.advice import Fit
from pet.labelling.corpus import Corpus, Labelled
from pet.labelling.features import Reading
from pet.labelling.session import questions
from pet.runtime.observer import Observer

_ALIKE = 0.8  # A new name that shares this much with a label's is probably a typing mistake.


def suggestions(
    corpus: Corpus, now: Labelled, count: int, observer: Observer
) -> list[tuple[Record, Record]]:
    """Return up to `count` texts to label and `count` labels to check.

    Each row is the user's columns and ours. Our label column is left for the user to fill.
    """
    reading = Reading(*corpus.to_read(now), corpus.params, observer)
    views = list(chain(reading.quick(), reading.slow()))
    advice = Fit(corpus, now, views).advice(count)

    def record(key: str, reason: str) -> tuple[Record, Record]:
        row = now.rows.get(key, corpus.rows[key])
        ranked = advice.likeliest(key) if reason != "random" else {}
        suggested = advice.suggested(key, corpus.multi_label)
        return row.fields | corpus.task.row_schema.candidate_cells(row), {
            REVIEW_LABEL: None,
            REVIEW_CURRENT: label_cell(row.label if row.labels is None else row.labels),
            "suggested_label": label_cell(suggested) if ranked else None,
            "probability": round(max(ranked.values()), 3) if ranked else None,
            REVIEW_REASON: reason,
            REVIEW_KEY: key,
        }

    asked = [record(x.key, x.reason) for x in islice(questions(corpus, now, advice), count)]
    return asked + [record(key, "looks wrong") for key in advice.unchecked(now)[:count]]


def sheet_answers(corpus: Corpus, now: Labelled, path: Path, observer: Observer) -> list[Answer]:
    """Return those answers of a filled-in sheet that the task does not have yet."""
    answers, given = [], standing(now.answers)
    for key, review in read_sheet(corpus.task, now.labels, path, corpus.rows, observer).items():
        origin: Origin = "random" if review.reason == "random" else "selected"
        try:
            answer = corpus.answer(now, key, review.labels, origin)
        except PetError as error:
            raise PetError(f"{review.where} cannot be used. {error}") from None
        earlier = given.get(key)
        if earlier and (earlier.labels, earlier.replaces) == (answer.labels, answer.replaces):
            continue
        if not earlier:
            check_overruled(corpus.rows[key], review, observer)
        answers.append(answer)
    return answers


def new_labels(corpus: Corpus, now: Labelled, answers: list[Answer], sure: bool) -> list[str]:
    """Return the labels that these answers bring in. Unless `sure`, refuse likely mistakes."""
    typed = (label for answer in answers for label in answer.labels or [])
    new = Spelling(corpus.task, now.labels).unknown(typed)
    known = {fold(label): label for label in now.labels}
    slips = [
        f"{name!r} for {known[close]!r}"
        for name in new
        for close in get_close_matches(fold(name), known, 1, _ALIKE)
    ]
    if slips and not sure:
        raise PetError(
            f"The sheet has the new labels {listing(new, len(new))}, and some may be typing "
            f"mistakes: {', '.join(slips)}. Mend them, or add --new-labels to accept them all."
        )
    return new
