"""Divide the data, and write the pieces that later steps depend on."""

from collections import Counter
from dataclasses import asdict

from pet.data.dataset import Dataset
from pet.numeric.split import at_most, split
from pet.steps.workspace import Workspace
from pet.values.errors import PetError, listing
from pet.values.files import publishing, write_json
from pet.values.observer import Observer
from pet.values.params import Params
from pet.values.pattern import classifier_input


def prepare(data: Dataset, workspace: Workspace, params: Params, observer: Observer) -> None:
    labels, patterns = data.labels, data.patterns
    sets = split(data.labeled, data.unlabeled, data.test, labels, params.split, params.seed)
    if not (sets.gold or sets.pool):
        raise PetError(
            "No text is left to learn from. Check the task's data, split.labeled and "
            "split.unlabeled, and that the test file is not the training file."
        )
    observer.note(
        f"{len(labels)} labels, {len(patterns)} pattern(s); {len(sets.gold)} labelled, "
        f"{len(sets.pool)} unlabelled and {len(sets.test)} test texts."
    )
    for note in sets.notes:
        observer.note(note)
    counts = Counter(row.label for row in sets.gold)
    if sets.gold and (absent := [label for label in labels if not counts[label]]):
        observer.note(f"No labelled example of {listing(absent)}: only its words describe it.")
    wordless = [x for x in labels if not any(map(str.isalpha, "".join(patterns[0].words[x])))]
    if wordless:
        observer.note(
            f"The labels {listing(wordless)} mean nothing to a language model. Naming them in "
            "data.label_names, or giving them words under verbalizer, will help a great deal."
        )
    if not sets.pool:
        observer.note("There is no unlabelled pool, so the labelled texts serve as one.")
    # Members see the monitor texts but never their labels, which only `evaluate` reads.
    monitor = [row.unlabeled() for row in at_most(sets.test, params.split.monitor)]
    roles = {"gold": sets.gold, "pool": sets.pool, "test": sets.test, "monitor": monitor}
    # Long inputs lose their end, so the classifier reads the shortest fields first.
    sample = sets.gold + sets.pool
    segments = [
        sorted(segment, key=lambda name: sum(len(row.fields[name]) for row in sample))
        for segment in classifier_input([pattern.template for pattern in patterns])
    ]
    with publishing(workspace.prepared) as folder:
        for role, rows in roles.items():
            write_json(folder / f"{role}.json", [asdict(row) for row in rows])
        write_json(folder / "labels.json", labels)
        write_json(folder / "patterns.json", [asdict(pattern) for pattern in patterns])
        write_json(folder / "segments.json", segments)
