"""Refuse what cannot work, from configs and tokenizers alone, before any weights load."""

from pet.config.params import NO_STUDENT, Params
from pet.config.patterns import Pattern
from pet.data.example import Example
from pet.errors import PetError
from pet.members.cloze import by_model
from pet.models.architectures import architecture_of, supported_names
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import (
    ENGLISH_CLOZE,
    MULTILINGUAL,
    embedding_checkpoints,
    require_readable,
    sample_texts,
    student_checkpoints,
)
from pet.models.device import Runtime
from pet.runtime.observer import Observer
from pet.steps.lineup import candidates
from pet.steps.schedule import planned_sizes
from pet.steps.tune import alphas, halves
from pet.steps.workspace import Workspace
from pet.text.verbalizer import PatternEncoder


def check_members(
    patterns: list[Pattern], rows: list[Example], params: Params
) -> list[PatternEncoder]:
    """Each pattern's encoder, if its model can fill its blank and read `rows`."""
    encoders, texts = [], sample_texts(rows)
    longest = max(rows, key=lambda row: max(map(len, row.candidates), default=0))
    for checkpoint, group in by_model(patterns, params):
        checkpoint.require_masked_lm()
        require_readable(checkpoint, texts)
        for pattern in group:
            if pattern.generates and not architecture_of(checkpoint.config):
                raise PetError(
                    f"The pattern {pattern.name!r} generates its label, which needs the UniLM "
                    f"attention mask, and {checkpoint.name!r} cannot take one. Choose a "
                    f"{supported_names()} model."
                )
            encoders.append(PatternEncoder(pattern, checkpoint.encoder(params.max_length)))
            encoders[-1]([*{row.language: row for row in rows}.values(), longest])
    return encoders


def preflight(workspace: Workspace, params: Params, observer: Observer) -> list[PatternEncoder]:
    """This reads every setting but writes nothing, so no stage's output depends on it."""
    planned_sizes(workspace, params)
    Runtime.choose(params.precision).report(observer)
    if len(alphas(params)) > 1:
        halves(workspace.examples("gold"))
    if params.distill.model == NO_STUDENT and params.distill.repetitions > 1:
        raise PetError(
            "distill.repetitions repeats the student, but distill.model is none. Set it to 1."
        )
    rows, (patterns, _) = workspace.pool(), candidates(workspace, params)
    if params.distill.model == NO_STUDENT and not patterns:
        raise PetError(
            "With distill.model none, the patterns' members are the classifier, but this run has "
            "only embedding members. Set patterns to all, or distill.model to auto."
        )
    embedding_checkpoints(workspace, params)
    encoders = check_members(patterns, rows, params)
    own = all(pattern.model for pattern in patterns)
    if params.supervised.enabled or (own and params.pretrain.enabled):
        checkpoint = Checkpoint(params.model, "model")
        checkpoint.require_classifier()
        require_readable(checkpoint, sample_texts(rows))
    if params.distill.model != NO_STUDENT:
        student = student_checkpoints(workspace, params)[0]
        if params.distill.model not in ("auto", "same"):
            student.bare()  # No member loads these weights.
        if student.name == MULTILINGUAL and params.model == ENGLISH_CLOZE and not own:
            observer.note(
                f"The texts do not look English, and {params.model} knows only English. If they "
                "are not, set model to FacebookAI/xlm-roberta-base or one for their language."
            )
    return encoders
