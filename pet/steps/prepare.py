"""Divide the data, and write the pieces that later steps depend on."""

import json
from collections import Counter
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from pet.config.params import Params
from pet.config.patterns import Pattern, classifier_input
from pet.config.task import Task
from pet.data.dataset import Dataset, other_columns
from pet.data.example import Example
from pet.data.sources import digest
from pet.data.splits import Splits, split, whole_groups
from pet.errors import PetError, listing
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace


def _note_words(sets: Splits, patterns: list[Pattern], observer: Observer) -> None:
    labels = list(patterns[0].words)
    counts = Counter(label for row in sets.gold for label in row.own_labels)
    if sets.gold and (absent := [label for label in labels if not counts[label]]):
        observer.note(f"No labelled example of {listing(absent)}: only its words describe it.")
    wordless = [x for x in labels if not any(map(str.isalpha, "".join(patterns[0].words[x])))]
    if wordless:
        observer.note(
            f"The labels {listing(wordless)} mean nothing to a language model. Naming them in "
            "data.label_names, or giving them words or descriptions, will help."
        )
    if known := {language for pattern in patterns for language in pattern.languages}:
        spoken = {row.language for row in sets.gold + sets.pool + sets.test}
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


def prepare(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Draw the gold examples, the pool and the test set, and write them with the task's pieces."""
    task, labels, group_by = data.task, data.labels, data.task.data.group_by or []
    _require_known_metrics(data)
    given = data.labeled, data.unlabeled, data.test
    sets = split(*given, labels, params.split, params.seed, group_by, data.reviewed)
    if not (sets.gold or sets.pool):
        raise PetError(
            "No text is left to learn from. Check the task's data, split.labeled and "
            "split.unlabeled, and that the test file is not the training file."
        )
    task = task.spelt_like(sets.gold + sets.pool, labels)
    patterns = task.resolve(labels, params.patterns)
    answers = f"Up to {len(labels)} candidates" if task.candidates else f"{len(labels)} labels"
    observer.note(
        f"{answers}, {len(patterns)} pattern(s); {len(sets.gold)} labelled, "
        f"{len(sets.pool)} unlabelled and {len(sets.test)} test texts."
    )
    for note in sets.notes:
        observer.note(note)
    if task.answers == "words":
        _note_words(sets, patterns, observer)
    if not sets.pool:
        observer.note("There is no unlabelled pool, so the labelled texts serve as one.")
    # Members see the monitor texts but never their labels, which only `evaluate` reads.
    monitor = [row.unlabeled() for row in whole_groups(sets.test, params.split.monitor, group_by)]
    roles = {"gold": sets.gold, "pool": sets.pool, "test": sets.test, "monitor": monitor}
    with atomic_write(workspace.prepared) as folder:
        for role, rows in roles.items():
            write_json(folder / f"{role}.json", [asdict(row) for row in rows])
        write_json(folder / "sources.json", data.digests)
        # These cells may hold broken characters, which only escapes can store.
        columns = json.dumps(other_columns(data, sets.pool or sets.gold))
        (folder / "columns.json").write_text(columns, encoding="ascii")
        write_json(folder / "labels.json", labels)
        write_json(folder / "meanings.json", task.meanings(labels))
        write_json(folder / "patterns.json", [asdict(pattern) for pattern in patterns])
        write_json(folder / "segments.json", _segments(task, patterns, sets.gold + sets.pool))
        write_json(folder / "schema.json", task.row_schema.model_dump(exclude_defaults=True))
        write_json(folder / "scoring.json", {"group_by": group_by, "shown": task.metrics})
        # DVC hashes the data after the stage, and would record a new version as the one used.
        if changed := [path for path, read in data.digests.items() if digest(Path(path)) != read]:
            raise PetError(f"{changed[0]} changed while it was being read. Run the command again.")
