"""Opening a task for `pet label`, `pet suggest` and `pet review`."""

from pathlib import Path

from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.labelling.corpus import Corpus
from pet.labelling.session import Session
from pet.runtime.observer import Observer

from ..project.layout import PARAMS, current_task
from ..project.originals import note_edited_originals


def open_session(source: Path, params: Params, observer: Observer) -> Session:
    """Read a task file's texts and answers."""
    task = Task.load(source)
    if task.data.answers is None:
        raise PetError(f"{source} names no texts. Give data.labeled or data.unlabeled.")
    note_edited_originals(source)
    corpus = Corpus(load_dataset(task, observer, labelling=True), params)
    return Session(corpus, task.data.answers)


def training_command(source: Path) -> list[str]:
    """Return the command that trains on a task file's answers."""
    if PARAMS.exists() and current_task().resolve() == source.resolve():
        return ["dvc", "repro"]
    return ["pet", "fit", str(source), "--out", "out"]
