"""Refuse what cannot work, from configs and tokenizers alone, before any weights load."""

from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.numeric.verbalizer import verbalize
from pet.steps.schedule import planned_sizes
from pet.steps.students import MULTILINGUAL, require_readable, sample_texts, student_checkpoint
from pet.steps.workspace import Workspace
from pet.values.observer import Observer
from pet.values.params import Params, preset_values


def preflight(workspace: Workspace, params: Params, observer: Observer) -> None:
    """This reads every setting but writes nothing, so no stage's output depends on it."""
    planned_sizes(workspace, params)
    Runtime.choose(params.precision)
    checkpoint = Checkpoint(params.model, "model")
    checkpoint.require_masked_lm()
    rows, encoder = workspace.pool(), checkpoint.encoder(params.max_length)
    require_readable(checkpoint, sample_texts(rows))
    for pattern in workspace.patterns():
        encoder.encode(pattern.template, [rows[0].fields], verbalize(pattern, encoder)[-1].width)
    student = student_checkpoint(params, rows)
    if student.name == MULTILINGUAL and params.model == preset_values("quick")["model"]:
        observer.note(
            f"The texts do not look English, and {params.model} knows only English. If they are "
            "not, set model to FacebookAI/xlm-roberta-base or one for their language."
        )
