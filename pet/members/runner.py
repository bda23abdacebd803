"""Training and scoring a network, doing only what the cache does not already hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from pet.arrays import Floats, Logits
from pet.data.example import Example
from pet.models.backbone import Backbone
from pet.models.frozen import with_frozen
from pet.models.network import Advance, Network, snapshot
from pet.models.scorers.base import Scorer
from pet.runtime.cache import Cache
from pet.runtime.code import fingerprint_code
from pet.runtime.files import read_json, write_json
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.tokens import Views, fingerprint_views, token_count

Teach = Callable[[Scorer, Training, Observer], None]


@dataclass(frozen=True)
class Learnt:
    record: Training
    weights: dict[str, Tensor] = field(default_factory=dict)
    """Empty if the cache held all the `scores` that are wanted."""
    scores: dict[str, Floats] = field(default_factory=dict)


def remember(record: Training, weights: dict[str, Tensor]) -> None:
    with Cache().adding("weights", record.fingerprint) as draft:
        save_file(weights, draft)
    with Cache().adding("history", record.fingerprint) as draft:
        write_json(draft, asdict(record))


def recall(record: Training, observer: Observer) -> bool:
    """Fill in `record` from the cache, if it is there."""
    if history := Cache().find("history", record.fingerprint):
        stored = read_json(history)
        record.history, record.usage = stored["history"], stored["usage"]
        observer.note(f"Reused {record.name} from the cache.")
    return bool(history)


def stored_weights(record: Training) -> Path | None:
    return Cache().find("weights", record.fingerprint)


class _Seat:
    """A scorer on a backbone, in which members take turns. Its methods are an executor's work."""

    def __init__(self, backbone: Backbone[Network], make: Callable[[], Scorer]) -> None:
        self._backbone, self._make = backbone, make
        self._token = object()  # A scorer may have weights of its own, so seats are told apart.

    def __reduce__(self) -> tuple[Any, ...]:
        return _Seat, (self._backbone, self._make)

    @cached_property
    def scorer(self) -> Scorer:
        return self._make()

    def holding(self, member: Learnt | None) -> Scorer:
        """With a member's weights, or with the pretrained ones."""
        key = member and member.record.fingerprint
        self._backbone.load(
            self.scorer.weights, (self._token, key), member.weights if member else None
        )
        return self.scorer

    def train(self, teach: Teach, record: Training, observer: Observer) -> Learnt:
        scorer = self.holding(None)
        self._backbone.holds = object()  # Neither the pretrained weights nor yet the member's.
        teach(scorer, record, observer)
        self._backbone.holds = self._token, record.fingerprint
        return Learnt(record, snapshot(scorer.weights))

    def score(self, member: Learnt | None, block: Sequence[Views], advance: Advance) -> Floats:
        return self.holding(member).score(block, advance)

    def states(self, block: Sequence[Views], advance: Advance) -> Floats:
        return self.holding(None).network.pooled_states([views[0] for views in block], advance)


class Learner:
    """One way of reading some sets of examples, shared by all that train or score that way."""

    def __init__(
        self,
        name: str,
        backbone: Backbone[Network],
        sets: dict[str, list[Example]],
        labels: list[str],
        encode: Callable[[list[Example]], list[Views]],
        scorer: Callable[[], Scorer],
        kind: object,
        observer: Observer,
    ) -> None:
        """`kind` tells apart scorers that would get the same inputs."""
        self._name, self.backbone, self._labels = name, backbone, labels
        self._sets, self.seat = dict(sets), _Seat(backbone, scorer)
        self.observer, self._cache = observer, Cache()
        self.fingerprint = fingerprint(
            backbone.fingerprint, fingerprint_code("pet.members.cloze"), kind, len(labels)
        )
        self.encoded = {role: encode(rows) for role, rows in sets.items()}
        self.digests = {role: fingerprint_views(rows) for role, rows in self.encoded.items()}
        self._ready: dict[str, list[Views]] = {}

    def sample(self, role: str, rows: int) -> str:
        """The role under which the first rows of that set are known from now on."""
        name = f"first {role}"
        self._sets[name], self.encoded[name] = self._sets[role][:rows], self.encoded[role][:rows]
        self.digests[name] = fingerprint_views(self.encoded[name])
        return name

    def inputs(self, role: str) -> list[Views]:
        if role not in self._ready:
            title = f"Reading the {role} texts through {self._name}"
            self._ready[role] = with_frozen(self.encoded[role], self.backbone, self.observer, title)
        return self._ready[role]

    def _scores_key(self, role: str, record: Training | None) -> str:
        return fingerprint(record.fingerprint if record else self.fingerprint, self.digests[role])

    def recalled(self, record: Training, roles: Sequence[str] | None) -> Learnt | None:
        """The member, if the cache has enough of it to score `roles`, or if None its weights."""
        found = {
            x: self._cache.find_array("logits", self._scores_key(x, record)) for x in roles or []
        }
        scores = {role: values for role, values in found.items() if values is not None}
        scored = roles is not None and len(scores) == len(roles)
        path = None if scored else stored_weights(record)
        if (scored or path) and recall(record, self.observer):
            return Learnt(record, load_file(path) if path else {}, scores)
        return None

    def scores(self, role: str, member: Learnt | None) -> Logits:
        """The logits of a member, or of the pretrained weights."""

        def compute() -> Floats:
            examples, title = self.inputs(role), f"Scoring the {role} texts with {self._name}"
            with self.observer.progress(title, token_count(examples)) as advance:
                work = partial(self.seat.score, member)
                return self.backbone.rows(work, examples, len(self._labels), advance)

        if member and role in member.scores:
            values = member.scores[role]
        else:
            key = self._scores_key(role, member.record if member else None)
            values = self._cache.array("logits", key, compute)
        return Logits([row.id for row in self._sets[role]], self._labels, values)

    def states(self, role: str) -> Floats:
        """[examples, hidden]: the pretrained model's output where the first view is read."""
        width = self.backbone.checkpoint.config.hidden_size
        return self._cache.array(
            "embeddings",
            self._scores_key(role, None),
            lambda: self.backbone.rows(self.seat.states, self.inputs(role), width),
        )


@dataclass(frozen=True)
class Plan:
    """A member to be learnt, so that it can score `roles`; or, if None, so that it has weights."""

    learner: Learner
    record: Training
    lesson: Callable[[], Teach]
    """Called only if the member has to train."""
    roles: Sequence[str] | None

    def learn(self) -> Learnt:
        _, learnt = next(learn_all([self]))
        assert learnt
        return learnt


def _train(job: tuple[_Seat, Teach, Training, Observer], advance: Advance) -> Learnt:
    seat, teach, record, observer = job
    return seat.train(teach, record, observer)


def learn_all(plans: Iterable[Plan | None]) -> Iterator[tuple[int, Learnt | None]]:
    """Each plan's index and member, in any order. The weights last until the next is asked for."""
    missing: list[tuple[int, Plan]] = []
    for index, plan in enumerate(plans):
        learnt = plan.learner.recalled(plan.record, plan.roles) if plan else None
        if plan and not learnt:
            missing.append((index, plan))
        else:
            yield index, learnt
    if not missing:
        return
    first = missing[0][1].learner
    executor, observer = first.backbone.executor, first.observer
    watching = Observer() if executor.remote else observer
    jobs = ((plan.learner.seat, plan.lesson(), plan.record, watching) for _, plan in missing)
    for at, trained in executor.map(_train, jobs):
        remember(trained.record, trained.weights)
        if executor.remote:
            with observer.training(trained.record):
                observer.note(f"Trained {trained.record.name} on Ray.")
        yield missing[at][0], trained
        trained.weights.clear()
