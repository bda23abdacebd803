"""Divide the data, and write the pieces that later steps depend on."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from pet.config.params import Params
from pet.config.patterns import Pattern, Question, are_codes, classifier_input
from pet.config.task import Task
from pet.data.dataset import Dataset, other_columns
from pet.data.label_space import LabelSpace
from pet.data.sources import digest
from pet.data.splits import Draw, Splits, split, whole_groups
from pet.errors import PetError, listing
from pet.example import Example
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace

_GENERAL_QUESTION = "Which option best describes the text?"


@dataclass(frozen=True)
class Prepared:
    """A task with its rows divided, and its patterns given their words."""

    splits: Splits
    test: list[Example]
    """The test rows, with their labels, which only the evaluation may read."""
    patterns: list[Pattern]
    descriptions: dict[str, list[str]]
    question: Question


def _note_words(sets: Draw, patterns: list[Pattern], observer: Observer) -> None:
    labels = list(patterns[0].words)
    counts = Counter(label for row in sets.labeled for label in row.own_labels)
    if sets.labeled and (absent := [label for label in labels if not counts[label]]):
        observer.note(f"No labelled example of {listing(absent)}: only its words describe it.")
    wordless = [x for x in labels if not any(map(str.isalpha, "".join(patterns[0].words[x])))]
    if wordless:
        observer.note(
            f"The labels {listing(wordless)} mean nothing to a language model. Naming them in "
            "data.label_names, or giving them words or descriptions, will help."
        )
    if known := {language for pattern in patterns for language in pattern.languages}:
        spoken = {row.language for row in sets.labeled + sets.unlabeled + sets.test}
        if others := sorted(spoken - known):
            observer.note(f"Rows in the languages {listing(others)} get the general label words.")


def _require_known_metrics(data: Dataset) -> None:
    task, rows = data.task, data.labeled + (data.test or [])
    known = ["token_f1"] if task.candidates else ["macro_f1"]
    known += ["accuracy", *["exact_match"] * bool(task.data.group_by)]
    known += ["micro_f1"] * bool(task.data.multi_label)
    if not task.candidates:
        known += [f"{kind}.{label}" for kind in ("f1", "recall") for label in data.labels]
        languages = {row.language for row in rows} | set(map(str.casefold, task.languages))
        known += [f"macro_f1_by_language.{language}" for language in sorted(languages - {""})]
    if unknown := [name for name in task.metrics if name not in known]:
        raise PetError(
            f"The task lists the metrics {listing(unknown)}, but has only {listing(known)}."
        )


def _segments(task: Task, patterns: list[Pattern], sample: list[Example]) -> list[list[str]]:
    """The fields that a sequence classifier reads. An empty second segment is a candidate."""
    segments = classifier_input([pattern.template for pattern in patterns])
    if task.answers != "words":
        fields, own = list(chain(*segments)), task.row_schema.candidates
        segments = [[name for name in fields if name not in own] or fields, []]
    # Long inputs lose their end, so the classifier reads the shortest fields first.
    return [
        sorted(
            dict.fromkeys(map(task.whole, segment)),
            key=lambda name: sum(len(row.fields[name]) for row in sample),
        )
        for segment in segments
    ]


def _question(
    task: Task, patterns: list[Pattern], rows: list[Example], labels: list[str]
) -> Question:
    """Offer the labels by their names, or where those are codes by their words or descriptions."""
    names = Task().spelt_like(rows, labels).meanings(labels)
    answers = [own[0] for own in (task.meanings(labels) if are_codes(names) else names).values()]
    described = (
        task.descriptions.get(label, answer) for label, answer in zip(labels, answers, strict=True)
    )
    options = [
        f"- {answer}" if told == answer else f"- {answer} ({told})"
        for answer, told in zip(answers, described, strict=True)
    ]
    fields = (task.whole(name) for pattern in patterns for name in pattern.template.fields)
    lines = [task.question or _GENERAL_QUESTION, "OPTIONS:", *options]
    # Such models are taught with the passage first, and then what is asked about it.
    ordered = sorted(dict.fromkeys(fields), key=lambda x: -sum(len(row.fields[x]) for row in rows))
    return Question(ordered, "\n".join(lines), answers)


def prepare(data: Dataset, params: Params, observer: Observer) -> Prepared:
    """Draw the labelled examples, the pool and the test set."""
    task, labels, group_by = data.task, data.labels, data.task.data.group_by or []
    _require_known_metrics(data)
    given = data.labeled, data.unlabeled, data.test
    sets = split(*given, labels, params.split, params.seed, group_by, data.reviewed)
    if not (sets.labeled or sets.unlabeled):
        raise PetError(
            "No text is left to learn from. Check the task's data, split.labeled and "
            "split.unlabeled, and that the test file is not the training file."
        )
    task = task.spelt_like(sets.labeled + sets.unlabeled, labels)
    patterns = task.resolve(labels, params.patterns)
    answers = f"Up to {len(labels)} candidates" if task.candidates else f"{len(labels)} labels"
    own = "" if patterns[0].general else f", {len(patterns)} pattern(s)"
    observer.note(
        f"{answers}{own}; {len(sets.labeled)} labelled, "
        f"{len(sets.unlabeled)} unlabelled and {len(sets.test)} test texts."
    )
    for note in sets.notes:
        observer.note(note)
    if task.answers == "words":
        _note_words(sets, patterns, observer)
    if not sets.unlabeled:
        observer.note(
            "There is no unlabelled pool, so the labelled texts serve as one, and iPET is skipped."
        )
    # Members see the monitor texts but never their labels, which only `evaluate` reads.
    monitor = [row.unlabeled() for row in whole_groups(sets.test, params.split.monitor, group_by)]
    schema, segments = task.row_schema, _segments(task, patterns, sets.labeled + sets.unlabeled)
    if task.shares and schema.multi_label:
        raise PetError("The task's shares need one label a text, and it has several. Remove them.")
    # A count of labelled rows is drawn evenly, whatever the file was.
    drawn = params.split.labeled != "all" and params.split.labeled < len(data.labeled)
    splits = Splits(
        LabelSpace.of(schema, labels),
        schema,
        segments,
        labeled=sets.labeled,
        unlabeled=sets.unlabeled,
        monitor=monitor,
        sampling="chosen" if drawn else task.data.sampling,
        shares=task.class_prior(labels),
    )
    question = _question(task, patterns, sets.labeled + sets.unlabeled, labels)
    return Prepared(splits, sets.test, patterns, task.meanings(labels), question)


def run(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write each piece into a file of its own, so that a stage depends only on those it reads."""
    prepared, task = prepare(data, params, observer), data.task
    splits = prepared.splits
    sets = {"labeled": splits.labeled, "pool": splits.unlabeled, "monitor": splits.monitor}
    schema = splits.schema.model_dump(exclude_defaults=True)
    layout: dict[str, object] = {
        "labels": data.labels,
        "schema": schema,
        "segments": splits.segments,
    }
    pieces: dict[str, object] = {
        **{name: list(map(asdict, rows)) for name, rows in sets.items()},
        "test": list(map(asdict, prepared.test)),
        "layout": layout | {"sampling": splits.sampling, "shares": splits.shares},
        "question": asdict(prepared.question),
        "patterns": list(map(asdict, prepared.patterns)),
        "descriptions": prepared.descriptions,
        "scoring": {"group_by": task.data.group_by or [], "shown": task.metrics},
        "sources": data.digests,
    }
    with atomic_write(workspace.prepared) as folder:
        for name, content in pieces.items():
            write_json(folder / f"{name}.json", content)
        # These cells may hold broken characters, which only escapes can store.
        columns = json.dumps(other_columns(data, splits.pool))
        (folder / "columns.json").write_text(columns, encoding="ascii")
        # DVC hashes the data after the stage, and would record a new version as the one used.
        if changed := [path for path, read in data.digests.items() if digest(Path(path)) != read]:
            raise PetError(f"{changed[0]} changed while it was being read. Run the command again.")
