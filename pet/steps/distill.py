"""Train the final classifier on the teacher's logits and the labelled rows."""

import shutil

from pet.classifier import Classifier
from pet.config.params import Params
from pet.models.defaults import open_encoder
from pet.runtime.files import atomic_write
from pet.runtime.observer import Observer
from pet.runtime.ownership import require_replaceable
from pet.steps.workspace import Workspace, origin
from pet.training.distillation import DistillationData, StudentCandidate, select_student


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
            weights = workspace.pretrained_weights()
            checkpoints = [
                open_encoder(name, "distill.model", splits.pool).continued(weights.get(name))
                for name in models
            ]
            candidate = select_student(checkpoints, data, params, observer)
            candidate.announce()
            for number in range(params.distill.repetitions):
                if number:
                    candidate = StudentCandidate(
                        candidate.checkpoint, data, params, observer, number
                    )
                student, record, threshold = candidate.fit()
                trained_on = origin(splits, [candidate.checkpoint.public_name])
                classifier = Classifier(
                    student, splits.schema, splits.space.labels, trained_on, threshold
                )
                with atomic_write(
                    students / str(number) if number else workspace.classifier
                ) as draft:
                    classifier.write(draft)
                records.append(record)
        workspace.write_trainings(students, records)
