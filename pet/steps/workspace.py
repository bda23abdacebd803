"""The files through which steps pass their results. dvc.yaml names the same paths."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pet.arrays import Logits
from pet.config.params import MAX_GENERATIONS
from pet.config.patterns import Pattern
from pet.config.schema import Schema
from pet.data.example import Example
from pet.members.base import TABLES, Member, Sets
from pet.runtime.files import read_json, write_json
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Training

Role = Literal["gold", "pool", "monitor", "test"]


class Workspace:
    def __init__(self, root: Path) -> None:
        self.metrics = root / "metrics.json"
        self.outputs = outputs = root / "outputs"
        self.prepared = outputs / "prepared"
        self.schedule = outputs / "schedule"
        self.choice = outputs / "patterns.json"
        self.pretrained = outputs / "pretrained"
        self.tuning = outputs / "tuning"
        self.zero_shot = outputs / "baselines" / "zero_shot"
        self.supervised = outputs / "baselines" / "supervised"
        self.ensemble = outputs / "ensemble"
        self.students = outputs / "students"
        self.teacher = outputs / "teacher.safetensors"
        self.pool_labels = outputs / "pool_labels.csv"
        self.classifier = outputs / "classifier"
        self.student = outputs / "student.json"
        self.report = outputs / "report.json"
        self.page = outputs / "report.html"
        self.plots = outputs / "plots"
        self.answers = outputs / "answers.json"

    def generation(self, number: int) -> Path:
        return self.outputs / "generations" / str(number)

    def examples(self, role: Role) -> list[Example]:
        return [Example(**row) for row in read_json(self.prepared / f"{role}.json")]

    def pool(self) -> list[Example]:
        """The unlabelled pool; where there is none, the gold texts serve as one."""
        return self.examples("pool") or [row.unlabeled() for row in self.examples("gold")]

    def other_columns(self) -> dict[str, dict[str, Any]]:
        """The cells that the task does not read, by the id of each pool row that has any."""
        return dict(read_json(self.prepared / "columns.json"))

    def member_sets(self) -> Sets:
        gold, monitor = self.examples("gold"), self.examples("monitor")
        return {"gold": gold, "pool": self.pool(), "monitor": monitor}

    def labels(self) -> list[str]:
        return list(read_json(self.prepared / "labels.json"))

    def patterns(self) -> list[Pattern]:
        return [Pattern(**entry) for entry in read_json(self.prepared / "patterns.json")]

    def chosen(self) -> list[Pattern]:
        """The patterns that have members: all, if the project's pipeline has no `choose`."""
        if not self.choice.exists():
            return self.patterns()
        return [Pattern(**entry) for entry in read_json(self.choice)]

    def meanings(self) -> dict[str, list[str]]:
        return dict(read_json(self.prepared / "meanings.json"))

    def reads_one_text(self) -> bool:
        return len(self.segments()) == 1

    def segments(self) -> list[list[str]]:
        """The fields that the final classifier reads."""
        return list(read_json(self.prepared / "segments.json"))

    def schema(self) -> Schema:
        return Schema(**read_json(self.prepared / "schema.json"))

    def continued_name(self, model: str) -> str:
        return f"{fingerprint(model)}.safetensors"

    def continued(self, model: str) -> Path | None:
        """The weights of `model` that continued pretraining changed, if it ran."""
        path = self.pretrained / self.continued_name(model)
        return path if path.exists() else None

    def origin(self, base_model: str) -> dict[str, Any]:
        """What a classifier records of its training."""
        sizes = {"labeled": len(self.examples("gold")), "unlabeled": len(self.examples("pool"))}
        return {"base_model": base_model} | sizes

    def write_trainings(self, folder: Path, records: list[Training]) -> None:
        write_json(folder / "trainings.json", [self.store_training(record) for record in records])

    def trainings(self, folder: Path) -> list[dict[str, Any]]:
        """None where an optional stage is not in the project's pipeline."""
        path = folder / "trainings.json"
        return list(read_json(path)) if path.exists() else []

    def store_training(self, record: Training) -> dict[str, Any]:
        """The record for a stage's output. Its usage goes to a file that DVC does not track."""
        write_json(self._usage(record.fingerprint), record.usage)
        return asdict(replace(record, usage={}))

    def with_usage(self, record: Training) -> Training:
        path = self._usage(record.fingerprint)
        return replace(record, usage=read_json(path)) if path.exists() else record

    def _usage(self, fingerprint: str) -> Path:
        return self.outputs / "usage" / f"{fingerprint}.json"

    def write_members(self, folder: Path, members: list[Member]) -> None:
        entries = []
        for member in members:
            for role in TABLES:
                getattr(member, role).save(folder / f"{member.name}.{role}.safetensors")
            entries.append(
                {
                    "pattern": member.pattern,
                    "repetition": member.repetition,
                    "weight": member.weight,
                    "examples": member.examples,
                    "biased": member.biased,
                    "languages": member.languages,
                    "models": member.models,
                    "training": member.training and self.store_training(member.training),
                }
            )
        write_json(folder / "members.json", entries)

    def members(self, folder: Path) -> list[Member]:
        """None if the schedule or the settings left them out."""
        members = []
        for entry in read_json(folder / "members.json"):
            name = f"{entry['pattern']}-{entry['repetition']}"
            for role in TABLES:
                entry[role] = Logits.load(folder / f"{name}.{role}.safetensors")
            entry["training"] = entry["training"] and Training(**entry["training"])
            members.append(Member(**entry))
        return members

    def generations(self) -> list[list[Member]]:
        folders = map(self.generation, range(MAX_GENERATIONS + 1))
        return [found for folder in folders if (found := self.members(folder))]
