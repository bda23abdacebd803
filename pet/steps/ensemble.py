"""With no student, gather the last generation's members into a classifier of their own."""

from collections import defaultdict

from pet.steps.merge import Ensemble
from pet.steps.tune import chosen_alpha
from pet.steps.workspace import Workspace
from pet.values.files import publishing, read_json, write_json
from pet.values.observer import Observer
from pet.values.params import NO_STUDENT, Params


def ensemble(workspace: Workspace, params: Params, observer: Observer) -> None:
    if params.distill.model != NO_STUDENT:
        with publishing(workspace.ensemble) as folder:
            write_json(folder / "config.json", {"pet": None})
        return
    # Imported here so that a run with a student does not wait for torch.
    from safetensors.torch import load_file

    from pet.neural.classifier import Classifier
    from pet.neural.committee import Committee, Panel
    from pet.neural.network import snapshot
    from pet.steps.learner import stored_weights
    from pet.steps.members import makers

    *earlier, members = workspace.generations()
    sets, labels, number = workspace.member_sets(), workspace.labels(), len(earlier)
    rows = {row.id: index for index, row in enumerate(sets["pool"])}
    extras: dict[str, dict[int, int]] = defaultdict(dict)
    for entry in read_json(workspace.generation(number) / "added.json"):
        extras[entry["member"]][rows[entry["id"]]] = labels.index(entry["label"])
    merged, alpha = Ensemble(members, params.merge), chosen_alpha(workspace, params)
    panels, models = [], set()
    for maker in makers(workspace.patterns(), sets, params, observer, workspace.continued):
        voices = []
        for member, share in zip(members, merged.shares, strict=True):
            if member.pattern == maker.pattern.name:
                # Stages keep no weights: these come from the cache, or are trained again.
                record = maker.learn(number, member.repetition, extras[member.name], alpha, None)
                maker.learner.hold(record)
                path = record and stored_weights(record)
                weights = load_file(path) if path else snapshot(maker.learner.scorer.weights)
                voices.append((share, weights))
        panels.append(Panel(maker.encode, maker.backbone.network, voices))
        models.add(maker.backbone.checkpoint.public_name)
    committee = Committee(panels, merged.bias, params.train.layers)
    origin = workspace.origin(", ".join(sorted(models)))
    Classifier(committee, workspace.schema(), labels, origin).save(workspace.ensemble)
