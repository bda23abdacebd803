"""Plan the run: each generation's size, and the models that each stage uses.

This stage runs every time, because only then can DVC notice that a model's files changed. Each
answer goes into a file of its own, so that a change reruns only the stages that depend on it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pet.config.choices import Precision
from pet.config.params import MAX_GENERATIONS, NO_STUDENT, Params
from pet.config.patterns import Pattern
from pet.data.splits import Splits
from pet.ensemble.ipet import generation_sizes
from pet.errors import PetError
from pet.members.specs import candidate_patterns, pretrained_models
from pet.models.defaults import embedding_models, student_models
from pet.models.source import ModelSource
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    """What the settings come to on this data."""

    sizes: list[int]
    """The number of examples in generations 1, 2 and so on."""
    patterns: list[Pattern]
    """The patterns to choose from."""
    kept: int
    """How many of them get members."""
    encoders: list[str]
    students: list[str]
    """The student's candidates, which are none if the ensemble is the classifier."""
    precision: Precision
    """That of the members."""


def _sizes(splits: Splits, patterns: list[Pattern], params: Params) -> list[int]:
    sizes = generation_sizes(len(splits.labeled), params.ipet) if splits.unlabeled else []
    if sizes and patterns[0].answers == "match":
        if params.ipet.generations == "auto":
            return []
        raise PetError(
            "iPET does not apply where members learn to write one candidate: a text that they "
            "reject has nothing to teach. Set ipet.generations to 0."
        )
    return [min(size, len(splits.labeled) + len(splits.unlabeled)) for size in sizes]


def plan(splits: Splits, patterns: list[Pattern], params: Params) -> Plan:
    """Work out the plan, or refuse settings that cannot work together."""
    sizes, encoders = _sizes(splits, patterns, params), embedding_models(splits, params)
    candidates, kept = candidate_patterns(patterns, splits, params, bool(encoders))
    words = bool(params.embedding.words) and len(splits.segments) == 1
    alone = kept * params.repetitions + len(encoders) + int(words) == 1
    if sizes and alone and (kept or params.ipet.teacher_share != "all"):
        cure = "raise repetitions" if kept else "set ipet.teacher_share to all"
        raise PetError(
            "iPET needs another member to teach each one, but this run has one member. Add a "
            f"pattern, {cure}, or set ipet.generations to 0."
        )
    precision = params.precision
    if params.distill.model == NO_STUDENT:
        if params.distill.repetitions > 1:
            raise PetError(
                "distill.repetitions repeats the student, but distill.model is none. Set it to 1."
            )
        # The members are then the classifier, so they learn in the precision that it predicts in.
        precision = "fp32" if precision in ("auto", "int8") else precision
    students = student_models(splits, params, encoders)
    return Plan(sizes, candidates, kept, encoders, students, precision)


def _revisions(names: Iterable[str], setting: str = "model") -> dict[str, str]:
    return {name: ModelSource(name, setting).revision() for name in names}


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write the plan, with the revision of each model in it."""
    patterns = workspace.patterns()
    found = plan(workspace.splits("labeled", "pool"), patterns, params)
    cloze = [pattern.model or params.model for pattern in found.patterns]
    members = _revisions([*cloze, *pretrained_models(patterns, params)])
    members |= _revisions(found.encoders, "embedding.model")
    files: dict[str, object] = {
        "members": {"encoders": found.encoders, "precision": found.precision, "models": members},
        "ensemble": not found.students,
        "distill": _revisions(found.students, "distill.model"),
        "zero_shot": _revisions(cloze if params.zero_shot.enabled else []),
        "supervised": _revisions([params.model] if params.supervised.enabled else []),
    }
    for index in range(MAX_GENERATIONS):
        files[str(index + 1)] = found.sizes[index] if index < len(found.sizes) else None
    with atomic_write(workspace.schedule) as folder:
        for name, content in files.items():
            write_json(folder / f"{name}.json", content)
