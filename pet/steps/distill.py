"""Train the final classifier on the teacher's logits and the labelled rows."""

import shutil
from pathlib import Path

from pet.arrays import Floats
from pet.classifier import Classifier
from pet.config.params import Params
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.inference.fast_path import FastPath
from pet.models.defaults import open_encoder
from pet.models.student import Student
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.runtime.ownership import require_replaceable
from pet.steps.workspace import Workspace, origin, save_arrays
from pet.training.distillation import Distillation, DistillationData
from pet.training.trial import Trial, try_student

_TRIED_ROWS = 500


def _write_student(classifier: Classifier, folder: Path, splits: Splits, teacher: Floats) -> Trial:
    """Write the student, try it on the pool, and add what that found to its folder."""
    student, threshold = classifier.model, classifier.threshold
    assert isinstance(student, Student)
    student.round_weights()
    classifier.write(folder)
    trial = try_student(student, folder, splits.pool[:_TRIED_ROWS], splits.space, threshold)
    classifier.study(splits.pool, trial.logits, teacher)
    profile = classifier.profile
    profile.blueprint, profile.fast_path = trial.blueprint, trial.fast_path
    profile.save(folder)
    return trial


def _describe(
    workspace: Workspace,
    folder: Path,
    space: LabelSpace,
    answers: list[tuple[Floats, float]],
    fast: FastPath | None,
) -> None:
    """Write the classifier's logits for the first rows of the pool, its size and its agreement.

    `answers` holds its logits and its threshold, and then the teacher's.
    """
    logits = answers[0][0]
    ours, theirs = (space.decide(space.probabilities(x[: len(logits)]), at) for x, at in answers)
    size = sum(path.stat().st_size for path in workspace.classifier.rglob("*") if path.is_file())
    facts = {
        "size_mb": round(size / 1e6, 1),
        "teacher_agreement": float((ours == theirs).all(axis=1).mean()),
        "fast_path": fast and fast.model_dump(),
    }
    write_json(folder / "classifier.json", facts)
    save_arrays(folder / "pool.safetensors", logits=logits)


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write the first student as the classifier. Any others only show the spread over seeds."""
    require_replaceable(workspace.classifier, force=True, kind="classifier")
    splits, models, records = workspace.splits("labeled", "pool"), workspace.planned("distill"), []
    teacher, teacher_threshold = workspace.teacher_logits()
    with atomic_write(workspace.students) as students:
        if workspace.has_ensemble():
            with atomic_write(workspace.classifier) as draft:
                shutil.copytree(workspace.ensemble, draft)
            answers = [(teacher[:_TRIED_ROWS], teacher_threshold)] * 2
            _describe(workspace, students, splits.space, answers, None)
        else:
            data = DistillationData.of(splits, teacher, teacher_threshold, params.distill.gold)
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
                    trial = _write_student(classifier, draft, splits, teacher)
                if not number:
                    answers = [(trial.logits, threshold), (teacher, teacher_threshold)]
                    _describe(workspace, students, splits.space, answers, trial.fast_path)
                record.usage["predicted_texts_per_s"] = trial.texts_per_second
                records.append(record)
        workspace.write_trainings(students, records)
