"""What PET is compared with: untrained members, and a classifier that has only the labels.

Each imports torch only if it is switched on.
"""

from dataclasses import replace

from pet.config.params import Params
from pet.config.patterns import Question
from pet.ensemble.outputs import MemberOutput
from pet.members.base import Context
from pet.runtime.cluster import executor_for
from pet.runtime.files import atomic_write
from pet.runtime.hashing import derive_seed
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace, save_arrays
from pet.text.tokens import BLOCK


def zero_shot(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Score the chosen patterns with the task's own words, or else the instruction model.

    No label trains or weighs them.
    """
    splits, outputs = workspace.splits("labeled", "pool", "monitor"), list[MemberOutput]()
    if (planned := workspace.planned("zero_shot")) and splits.monitor:
        from pet.members.generation import zero_shot_outputs

        chosen, ray = {pattern.name for pattern in workspace.chosen()}, params.ray
        context = Context(
            replace(splits, labeled=[], unlabeled=splits.pool[:BLOCK]),
            params,
            observer,
            precision=planned.get("precision", params.precision),
            model=planned.get("model", ""),
            patterns=[pattern for pattern in workspace.patterns() if pattern.name in chosen],
            executor=executor_for(ray.enabled, ray.address, ray.threads),
        )
        if model := planned.get("instruction_model"):
            question = Question(**planned["question"])
            context = replace(context, instruction_model=model, question=question)
        outputs = zero_shot_outputs(context)
    with atomic_write(workspace.zero_shot) as folder:
        workspace.write_members(folder, outputs)


def supervised(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Train a sequence classifier on the labelled rows alone, and score the monitor rows."""
    splits, records = workspace.splits("labeled", "monitor"), []
    with atomic_write(workspace.supervised) as folder:
        if (planned := workspace.planned("supervised")) and splits.labeled and splits.monitor:
            from pet.members.runner import Fit, Runner
            from pet.members.supervised import Supervised

            context = Context(splits, params, observer, params.precision, planned["model"])
            context = replace(context, pretrained=workspace.pretrained_weights())
            seed = derive_seed(params.seed, "supervised")
            runner = Runner(Supervised(context, seed), context)
            fit = Fit(runner, "supervised baseline", seed, {}, {})
            save_arrays(folder / "monitor.safetensors", logits=runner.logits("monitor", fit))
            records = [fit.record]
        workspace.write_trainings(folder, filter(None, records))
