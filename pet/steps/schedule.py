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
from pet.models.defaults import cloze_model, embedding_models, instruction_model, student_model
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
    model: str
    """The masked language model of a pattern that names none."""
    encoders: list[str]
    instruction_model: str | None
    student: str | None
    """The model for a student, unless the settings ask for none."""
    ships_teacher: bool | None
    """Whether the ensemble is the classifier. With None, it is if no student could learn it."""
    precision: Precision
    """That of the members."""
    supervised: str
    """The supervised baseline's model."""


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


def _other_kinds() -> bool:
    """Tell whether the program has added a kind of member. Asking imports torch."""
    from pet.members.kinds import BUILT_IN, KINDS

    return len(KINDS) > len(BUILT_IN)


def plan(splits: Splits, patterns: list[Pattern], params: Params) -> Plan:
    """Work out the plan, or refuse settings that cannot work together."""
    sizes, model = _sizes(splits, patterns, params), cloze_model(splits, params)
    asked = instruction_model(splits, params)
    encoders = embedding_models(splits, params, model, bool(asked))
    candidates, kept = candidate_patterns(patterns, splits, params, bool(encoders), bool(asked))
    words = bool(params.embedding.words) and len(splits.segments) == 1
    weak = any(row.weak for row in splits.labeled + splits.pool)
    alone = kept * params.repetitions + len(encoders) + int(words) == 1 and not (asked or weak)
    if sizes and alone and (kept or params.ipet.teacher_share != "all") and not _other_kinds():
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
        if weak:
            raise PetError(
                "With distill.model none the members are the classifier, but new texts have no "
                "data.weak_labels. Set distill.model to auto."
            )
        # The members are then the classifier, so they learn in the precision that it predicts in.
        precision = "fp32" if precision in ("auto", "int8") else precision
    student = student_model(splits, params, model, encoders)
    # Only the instruction model can reason about how two texts relate.
    relates = asked and not weak and sum(map(len, splits.segments)) > 1
    chooses = params.distill.model == "auto" and params.distill.size != "tiny"
    ships = None if relates and chooses and params.distill.repetitions == 1 else not student
    baseline = encoders[0] if encoders and params.supervised.layers == "auto" else model
    return Plan(
        sizes, candidates, kept, model, encoders, asked, student, ships, precision, baseline
    )


def _revisions(names: Iterable[str], setting: str = "model") -> dict[str, str]:
    return {name: ModelSource(name, setting).revision() for name in names}


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write the plan, with the revision of each model in it."""
    patterns, question = workspace.patterns(), workspace.piece("question")
    found = plan(workspace.splits("labeled", "pool"), patterns, params)
    cloze = [pattern.model or found.model for pattern in found.patterns]
    members = _revisions([*cloze, *pretrained_models(patterns, found.model, params)])
    members |= _revisions(found.encoders, "embedding.model")
    asked = _revisions(filter(None, [found.instruction_model]), "instruction.model")
    members |= asked
    names = ("model", "encoders", "instruction_model", "precision")
    files: dict[str, object] = {
        "members": {name: getattr(found, name) for name in names} | {"revisions": members},
        "ensemble": found.ships_teacher,
        "distill": _revisions(filter(None, [found.student]), "distill.model"),
    }
    zero_shot: dict[str, object] = {"model": found.model, "revisions": _revisions(cloze)}
    if asked and not cloze:
        zero_shot = {"instruction_model": found.instruction_model, "question": question}
        zero_shot |= {"precision": found.precision, "revisions": asked}
    supervised = {"model": found.supervised, "revisions": _revisions([found.supervised])}
    for name, planned in (("zero_shot", zero_shot), ("supervised", supervised)):
        files[name] = planned if getattr(params, name).enabled else None
    for index in range(MAX_GENERATIONS):
        files[str(index + 1)] = found.sizes[index] if index < len(found.sizes) else None
    with atomic_write(workspace.schedule) as folder:
        for name, content in files.items():
            write_json(folder / f"{name}.json", content)
