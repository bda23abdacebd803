"""Settle what every generation starts from: the weights, the patterns, their words and alpha.

Each part imports torch only if it has work to do.
"""

from dataclasses import asdict, replace
from typing import Any

from pet.config.params import Params
from pet.members.specs import (
    alphas,
    candidate_patterns,
    needs_words,
    pretrained_models,
    samples_patterns,
)
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer, Training
from pet.steps.workspace import Workspace, save_arrays


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Continue pretraining, select patterns and words, and select alpha, as the settings ask."""
    splits, patterns = workspace.splits("labeled", "pool"), workspace.patterns()
    context = workspace.untrained_context(splits, params, observer)
    records: list[Training] = []
    with atomic_write(workspace.pretrained) as folder:
        for number, model in enumerate(pretrained_models(patterns, context.model, params)):
            from pet.training.pretraining import continue_pretraining

            record, state = continue_pretraining(model, splits, params, context.precision, observer)
            save_arrays(folder / f"{number}.safetensors", **state)
            records.append(record)
        workspace.write_trainings(folder, records)

    patterns, kept = candidate_patterns(
        patterns, splits, params, bool(context.encoders), bool(context.instruction_model)
    )
    if kept < len(patterns) or any(needs_words(each, splits, params) for each in patterns):
        from pet.members.selection import select_patterns

        patterns = select_patterns(replace(context, patterns=patterns), kept)

    if samples_patterns(patterns, splits, params):
        from pet.members.selection import drop_weightless

        context = replace(context, patterns=patterns, pretrained=workspace.pretrained_weights())
        patterns = drop_weightless(context)

    values, trials = alphas(params), list[Training]()
    alpha: dict[str, Any] = {"chosen": values[0]}
    if len(values) > 1 and patterns:
        from pet.members.selection import select_alpha

        context = replace(context, patterns=patterns, pretrained=workspace.pretrained_weights())
        alpha, trials = select_alpha(context, values)
    with atomic_write(workspace.choice) as folder:
        write_json(folder / "patterns.json", [asdict(pattern) for pattern in patterns])
        write_json(folder / "alpha.json", alpha)
        workspace.write_trainings(folder, trials)
