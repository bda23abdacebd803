"""Training and scoring a network, doing only what the cache does not already hold."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_file, save_file

from pet.neural.network import Network, Weights, snapshot
from pet.neural.scorer import Scorer
from pet.numeric.tokens import Views, fingerprint_views, token_count
from pet.steps.backbone import Backbone
from pet.steps.cache import Cache
from pet.steps.frozen import with_frozen
from pet.values.example import Example
from pet.values.files import read_json, write_json
from pet.values.hashing import fingerprint
from pet.values.logits import Floats, Logits
from pet.values.observer import Observer, Training


def remember(record: Training, weights: Weights) -> None:
    with Cache().adding("weights", record.fingerprint) as draft:
        save_file(snapshot(weights), draft)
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
        self._name, self._backbone, self._labels = name, backbone, labels
        self._sets = dict(sets)
        self._scorer, self._observer, self._cache = scorer, observer, Cache()
        self.fingerprint = fingerprint(backbone.fingerprint, kind, len(labels))
        self.encoded = {role: encode(rows) for role, rows in sets.items()}
        self.digests = {role: fingerprint_views(rows) for role, rows in self.encoded.items()}
        self._ready: dict[str, list[Views]] = {}

    @cached_property
    def scorer(self) -> Scorer:
        return self._scorer()

    def sample(self, role: str, rows: int) -> str:
        """The role under which the first rows of that set are known from now on."""
        name = f"first {role}"
        self._sets[name], self.encoded[name] = self._sets[role][:rows], self.encoded[role][:rows]
        self.digests[name] = fingerprint_views(self.encoded[name])
        return name

    def inputs(self, role: str) -> list[Views]:
        if role not in self._ready:
            title = f"Reading the {role} texts through {self._name}"
            self._ready[role] = with_frozen(
                self.encoded[role], self._backbone, self._observer, title
            )
        return self._ready[role]

    def learn(
        self, record: Training, train: Callable[[], None], roles: Iterable[str] | None
    ) -> None:
        """Make sure that `roles` can be scored with the member, or if None that it is loaded."""
        key, weights = record.fingerprint, stored_weights(record)
        scored = roles is not None and all(
            self._cache.find("logits", self._scores_key(role, key)) for role in roles
        )
        if (scored or weights) and recall(record, self._observer):
            if weights and not scored:
                self._backbone.load(self.scorer.weights, key, load_file(weights))
            return
        self._backbone.load(self.scorer.weights, key)
        train()
        remember(record, self.scorer.weights)

    def _scores_key(self, role: str, member: str | None) -> str:
        return fingerprint(member or self.fingerprint, self.digests[role])

    def hold(self, record: Training | None) -> None:
        """Go back to the pretrained weights if `record` is None; a member is loaded by `learn`."""
        if record is None and self._backbone.holds:
            self._backbone.load(self.scorer.weights, None)
        assert self._backbone.holds == (record and record.fingerprint)

    def scores(self, role: str, record: Training | None) -> Logits:
        """The logits of the member last learnt, or of the pretrained weights."""
        key = self._scores_key(role, record.fingerprint if record else None)
        ids = [row.id for row in self._sets[role]]
        if path := self._cache.find("logits", key):
            return Logits(ids, self._labels, Logits.load(path).values)
        self.hold(record)
        examples, title = self.inputs(role), f"Scoring the {role} texts with {self._name}"
        with self._observer.progress(title, token_count(examples)) as advance:
            table = Logits(ids, self._labels, self.scorer.score(examples, advance))
        with self._cache.adding("logits", key) as draft:
            table.save(draft)
        return table

    def states(self, role: str) -> Floats:
        """[examples, hidden]: the pretrained model's output where the first view is read."""

        def compute() -> Floats:
            self.hold(None)
            return self._backbone.network.mean_states([views[0] for views in self.inputs(role)])

        return self._cache.array("embeddings", self._scores_key(role, None), compute)
