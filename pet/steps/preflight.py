"""Refuse what cannot work before any training, from configs and tokenizers where they suffice."""

from collections.abc import Sequence

from pet.config.params import Params
from pet.config.patterns import Pattern
from pet.data.splits import Splits
from pet.errors import PetError
from pet.example import Example
from pet.members.cloze import by_model
from pet.members.selection import halves
from pet.members.specs import alphas
from pet.models.architectures import architecture_of, supported_names
from pet.models.backbone import require_shortenable
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import ENGLISH_CLOZE, MULTILINGUAL, open_encoder, require_readable
from pet.models.device import Runtime
from pet.runtime.observer import Observer
from pet.steps.schedule import plan
from pet.text.verbalizer import PatternEncoder


def check_patterns(
    patterns: Sequence[Pattern], default: str, rows: Sequence[Example], params: Params
) -> list[PatternEncoder]:
    """Return each pattern's encoder, if its model can fill its blank and read the rows."""
    encoders = []
    longest = sorted(rows, key=lambda row: max(map(len, row.candidates), default=0))[-1:]
    for model, group in by_model(patterns, default, params):
        checkpoint = Checkpoint(model, "model")
        checkpoint.require_masked_lm()
        require_readable(checkpoint, rows)
        for pattern in group:
            if pattern.generates and not architecture_of(checkpoint.config):
                raise PetError(
                    f"The pattern {pattern.name!r} generates its label, which needs the UniLM "
                    f"attention mask, and {model!r} cannot take one. Choose a "
                    f"{supported_names()} model."
                )
            encoders.append(PatternEncoder(pattern, checkpoint.encoder(params.max_length)))
            encoders[-1]([*{row.language: row for row in rows}.values(), *longest])
    return encoders


def preflight(
    splits: Splits, patterns: list[Pattern], params: Params, observer: Observer
) -> list[PatternEncoder]:
    """Check every setting, and return the patterns' encoders. No stage's output depends on this."""
    found = plan(splits, patterns, params)
    Runtime.choose(params.precision).report(observer)
    if len(alphas(params)) > 1:
        halves(splits.labeled)
    for name in found.encoders:
        open_encoder(name, "embedding.model", splits.pool)
    if found.instruction_model:
        checkpoint = Checkpoint(found.instruction_model, "instruction.model")
        checkpoint.require_generator()
        require_readable(checkpoint, splits.pool)
    encoders = check_patterns(found.patterns, found.model, splits.pool, params)
    own_models = all(pattern.model for pattern in found.patterns)
    baseline = params.supervised.enabled and found.supervised == found.model
    if baseline or (own_models and params.pretrain.enabled):
        open_encoder(found.model, "model", splits.pool)
    if found.student:
        student = open_encoder(found.student, "distill.model", splits.pool)
        require_shortenable(student, params.distill)
        if found.student not in (found.model, *found.encoders):
            student.bare()  # No member loads these weights, so nothing else refuses them in time.
    if found.student == MULTILINGUAL and found.model == ENGLISH_CLOZE and not own_models:
        observer.note(
            f"The texts do not look English, and {found.model} knows only English. If they "
            "are not, set model to auto."
        )
    return encoders
