"""The files through which stages pass their results. dvc.yaml names the same paths."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from pet.arrays import Floats
from pet.config.params import MAX_GENERATIONS, Params
from pet.config.patterns import Pattern, Question
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Role, Splits
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import SelfTraining
from pet.example import Example
from pet.members.base import Context
from pet.runtime.cluster import executor_for
from pet.runtime.files import atomic_write, read_json, write_json
from pet.runtime.observer import Observer, Training

_FIELDS = {"labeled": "labeled", "pool": "unlabeled", "monitor": "monitor"}
_ARRAYS = ("logits", "out_of_fold", "head_inputs")


def save_arrays(path: Path, **arrays: Floats) -> None:
    """Write arrays by name, in single precision."""
    with atomic_write(path) as draft:
        save_file({k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items()}, draft)


class Workspace:
    """The outputs of a run under `root`. Each method reads only the files that it names."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.metrics = root / "metrics.json"
        self.outputs = outputs = root / "outputs"
        self.prepared = outputs / "prepared"
        self.schedule = outputs / "schedule"
        self.choice = outputs / "choice"
        self.pretrained = outputs / "pretrained"
        self.zero_shot = outputs / "baselines" / "zero_shot"
        self.supervised = outputs / "baselines" / "supervised"
        self.teacher = outputs / "teacher.safetensors"
        self.combiners = outputs / "combiners.json"
        self.ensemble = outputs / "ensemble"
        self.classifier = outputs / "classifier"
        self.students = outputs / "students"
        self.answers = outputs / "answers.json"
        self.pool_labels = outputs / "pool_labels.csv"
        self.report = outputs / "report.json"
        self.page = outputs / "report.html"
        self.plots = outputs / "plots"
        self.results = self.classifier, self.pool_labels, self.metrics, self.report, self.page
        """What `pet fit` keeps of a run."""

    def generation(self, number: int) -> Path:
        """Return the folder of one generation's members."""
        return self.outputs / "generations" / str(number)

    def piece(self, name: str) -> Any:
        """Return one of the pieces that `prepare` wrote."""
        return read_json(self.prepared / f"{name}.json")

    def planned(self, name: str | int) -> Any:
        """Return what `schedule` wrote for a stage or a generation."""
        return read_json(self.schedule / f"{name}.json")

    def examples(self, name: str) -> list[Example]:
        """Return a prepared set of rows. Only `evaluate` asks for `test`, which has its labels."""
        return [Example(**row) for row in self.piece(name)]

    def splits(self, *roles: Role) -> Splits:
        """Return the splits with the rows of these roles, and the others empty."""
        layout = self.piece("layout")
        schema = Schema(**layout["schema"])
        rows: dict[str, Any] = {_FIELDS[role]: self.examples(role) for role in roles}
        rows |= {"sampling": layout["sampling"], "shares": layout["shares"]}
        return Splits(LabelSpace.of(schema, layout["labels"]), schema, layout["segments"], **rows)

    def patterns(self) -> list[Pattern]:
        """Return the task's patterns that the settings ask for."""
        return [Pattern(**entry) for entry in self.piece("patterns")]

    def chosen(self) -> list[Pattern]:
        """Return the patterns that have members, with any words that were found for them."""
        return [Pattern(**entry) for entry in read_json(self.choice / "patterns.json")]

    def pretrained_weights(self) -> dict[str, Path]:
        """Return the file of each model whose pretraining was continued."""
        models = enumerate(
            record["settings"]["model"] for record in self.trainings(self.pretrained)
        )
        return {model: self.pretrained / f"{number}.safetensors" for number, model in models}

    def untrained_context(self, splits: Splits, params: Params, observer: Observer) -> Context:
        """Return what members are built from, before the stage `choose` has added to it."""
        plan, ray = self.planned("members"), params.ray
        return Context(
            splits,
            params,
            observer,
            executor=executor_for(ray.enabled, ray.address, ray.threads),
            precision=plan["precision"],
            model=plan["model"],
            encoders=plan["encoders"],
            instruction_model=plan["instruction_model"],
            question=Question(**self.piece("question")),
            descriptions=self.piece("descriptions"),
        )

    def context(self, splits: Splits, params: Params, observer: Observer) -> Context:
        """Return what every generation's members are built from."""
        return replace(
            self.untrained_context(splits, params, observer),
            patterns=self.chosen(),
            alpha=read_json(self.choice / "alpha.json")["chosen"],
            pretrained=self.pretrained_weights(),
        )

    def write_trainings(self, folder: Path, records: Iterable[Training]) -> None:
        """Write the records into a stage's folder."""
        write_json(folder / "trainings.json", list(map(self._without_usage, records)))

    def trainings(self, folder: Path) -> list[dict[str, Any]]:
        """Return the records that `write_trainings` wrote."""
        return list(read_json(folder / "trainings.json"))

    def _without_usage(self, record: Training) -> dict[str, Any]:
        """Move the time and memory, which differ from run to run, to a file that DVC ignores."""
        write_json(self._usage(record), record.usage)
        return asdict(replace(record, usage={}))

    def with_usage(self, record: Training) -> Training:
        """Return the record with its time and memory, if it was trained on this machine."""
        path = self._usage(record)
        return replace(record, usage=read_json(path)) if path.exists() else record

    def _usage(self, record: Training) -> Path:
        return self.outputs / "usage" / f"{record.fingerprint}.json"

    def write_members(self, folder: Path, outputs: list[MemberOutput]) -> None:
        """Write each member's logits, and a list of the members with their records."""
        entries = []
        for output in outputs:
            path = folder / f"{output.name}.safetensors"
            save_arrays(path, out_of_fold=output.out_of_fold, **output.logits)
            if any(inputs.size for inputs in output.head_inputs.values()):
                save_arrays(folder / "inputs" / f"{output.group}.safetensors", **output.head_inputs)
            entry = {k: v for k, v in vars(output).items() if k not in _ARRAYS}
            entries.append(
                entry | {"training": output.training and self._without_usage(output.training)}
            )
        write_json(folder / "members.json", entries)

    def members(self, folder: Path) -> list[MemberOutput]:
        """Return the members in a folder, which are none if its stage was switched off."""
        outputs = []
        for entry in read_json(folder / "members.json"):
            logits = load_file(folder / f"{entry['group']}-{entry['repetition']}.safetensors")
            entry["training"] = entry["training"] and Training(**entry["training"])
            outputs.append(
                MemberOutput(out_of_fold=logits.pop("out_of_fold"), logits=logits, **entry)
            )
        return outputs

    def head_inputs(self) -> dict[str, dict[str, Floats]]:
        """Return, by member and role, what a linear head reads that stands in for the member."""
        paths = sorted((self.generation(0) / "inputs").glob("*.safetensors"))
        return {path.stem: load_file(path) for path in paths}

    def generations(self) -> list[list[MemberOutput]]:
        """Return the members of each generation that was trained."""
        folders = map(self.generation, range(MAX_GENERATIONS + 1))
        return [found for folder in folders if (found := self.members(folder))]

    def pseudo_labels(self, generation: int) -> list[dict[str, str]]:
        """Return each `member`, pool row's `id` and `label` that a generation learnt."""
        return list(read_json(self.generation(generation) / "added.json"))

    def self_training(self, generation: int) -> SelfTraining:
        """Return what a generation hands on to the next."""
        return SelfTraining(**read_json(self.generation(generation) / "self_training.json"))

    def has_ensemble(self) -> bool:
        """Tell whether `merge` wrote the members as the classifier."""
        return read_json(self.ensemble / "config.json")["pet"] is not None

    def teacher_logits(self) -> tuple[Floats, float]:
        """Return the teacher's [pool, labels] logits, and its threshold in a multi-label task."""
        stored = load_file(self.teacher)
        return stored["logits"], float(stored["threshold"][0])


def origin(splits: Splits, models: Iterable[str]) -> dict[str, Any]:
    """Return what a classifier records of its training."""
    sizes = {"labeled": len(splits.labeled), "unlabeled": len(splits.unlabeled)}
    return {"base_model": ", ".join(sorted(set(models)))} | sizes
