"""Train the final classifier on the teacher's logits and the labelled rows."""

import shutil

from pet.classifier import Classifier
from pet.config.params import Params
from pet.models.defaults import open_encoder
from pet.runtime.files import atomic_write
from pet.runtime.observer import Observer
from pet.runtime.ownership import require_replaceable
from pet.steps.workspace import Workspace, origin
from pet.training.distillation import Distillation, DistillationData


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write the first student as the classifier. Any others only show the spread over seeds."""
    require_replaceable(workspace.classifier, force=True, kind="classifier")
    splits, models, records = workspace.splits("labeled", "pool"), workspace.planned("distill"), []
    with atomic_write(workspace.students) as students:
        if not models:
            with atomic_write(workspace.classifier) as draft:
                shutil.copytree(workspace.ensemble, draft)
        else:
            data = DistillationData.of(splits, *workspace.teacher_logits(), params.distill.gold)
            (name,) = models
            checkpoint = open_encoder(name, "distill.model", splits.pool)
            checkpoint = checkpoint.continued(workspace.pretrained_weights().get(name))
            for number in range(params.distill.repetitions):
                distillation = Distillation(checkpoint, data, params, observer, number)
                if not number:
                    distillation.announce()
                student, record, threshold = distillation.fit()
                trained_on = origin(splits, [checkpoint.public_name])
                classifier = Classifier(
                    student, splits.schema, splits.space.labels, trained_on, threshold
                )
                with atomic_write(
                    students / str(number) if number else workspace.classifier
                ) as draft:
                    classifier.write(draft)
                records.append(record)
        workspace.write_trainings(students, records)
