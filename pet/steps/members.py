"""Training and scoring cloze members, doing only what the cache does not already hold."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.neural.loop import train
from pet.neural.network import MaskedLm
from pet.neural.objectives import Term, cross_entropy, label_loss, mlm_loss
from pet.neural.scorer import Cloze, Views, token_count
from pet.numeric.bias import balanced_mean
from pet.numeric.encoding import fingerprint_tokens
from pet.numeric.masking import Masker
from pet.numeric.metrics import accuracy
from pet.numeric.verbalizer import encode_cloze, verbalize
from pet.steps.cache import Cache, fingerprint_code
from pet.steps.frozen import with_frozen
from pet.steps.workspace import Member
from pet.values.example import Example
from pet.values.files import read_json, write_json
from pet.values.hashing import derive_seed, fingerprint
from pet.values.logits import Logits
from pet.values.observer import Observer, Training
from pet.values.params import Params
from pet.values.pattern import Pattern


class Backbone:
    """The pretrained model, loaded at most once and lent to one member after another."""

    def __init__(self, params: Params) -> None:
        self.layers = params.train.layers
        self.checkpoint = Checkpoint(params.model, "model")
        self.encoder = self.checkpoint.encoder(params.max_length)
        self.runtime = Runtime.choose(params.precision)
        self.fingerprint = fingerprint(
            fingerprint_code("values", "numeric", "neural", "steps"),
            self.checkpoint.revision,
            str(self.runtime),
            self.layers,
        )
        self._pretrained: dict[str, torch.Tensor] = {}
        self.holds: str | None = None
        """The fingerprint of the member whose weights are loaded; None for the pretrained."""

    @cached_property
    def network(self) -> MaskedLm:
        network = MaskedLm(self.checkpoint.masked_lm(), self.layers, self.runtime)
        self._pretrained = network.snapshot()
        return network

    def load(self, member: str | None, weights: Path | None = None) -> None:
        """Put in a member's stored weights, or without them the pretrained ones."""
        network = self.network
        network.restore(load_file(weights) if weights else self._pretrained)
        self.holds = member


class PatternMembers:
    """Makes the members of one pattern, which share their encoded inputs."""

    def __init__(
        self,
        pattern: Pattern,
        sets: dict[str, list[Example]],
        backbone: Backbone,
        params: Params,
        observer: Observer,
    ) -> None:
        """`sets` holds the `gold`, `pool` and `monitor` examples."""
        self._pattern, self._sets, self._backbone = pattern, sets, backbone
        self._params, self._observer, self._cache = params, observer, Cache()
        self._labels = list(pattern.words)
        self._groups = verbalize(pattern, backbone.encoder)
        words = [(group.tokens.tolist(), group.shares.tolist()) for group in self._groups]
        self._untrained = fingerprint(backbone.fingerprint, words)
        self._encoded = {role: self.encode(rows) for role, rows in sets.items()}
        self._digests = {
            role: fingerprint_tokens(tokens for views in examples for tokens in views)
            for role, examples in self._encoded.items()
        }
        self._ready: dict[str, list[Views]] = {}

    def encode(self, rows: list[Example]) -> list[Views]:
        return encode_cloze(self._pattern, self._groups, rows, self._backbone.encoder)

    @cached_property
    def cloze(self) -> Cloze:
        return Cloze(self._backbone.network, self._groups)

    def truncated(self) -> int:
        return sum(views[-1].truncated for rows in self._encoded.values() for views in rows)

    def _inputs(self, role: str) -> list[Views]:
        if role not in self._ready:
            network, revision = self._backbone.network, self._backbone.checkpoint.revision
            title = f"Reading the {role} texts through {self._pattern.name}"
            self._ready[role] = with_frozen(
                self._encoded[role], network, revision, self._cache, self._observer, title
            )
        return self._ready[role]

    @cached_property
    def _weight(self) -> float:
        gold = self._sets["gold"]
        return accuracy(self._scores("gold", None), [row.label for row in gold]) if gold else 0.0

    def member(self, generation: int, repetition: int, extra: dict[int, int]) -> Member:
        """The member that learns the gold examples and `extra`, {row of the pool: label}."""
        weight, settings = self._weight, self._params.train
        targets = [self._labels.index(str(row.label)) for row in self._sets["gold"]]
        targets += extra.values()
        record = None
        if targets:
            seed = derive_seed(self._params.seed, generation, self._pattern.name, repetition)
            pool = self._digests["pool"] if extra or settings.alpha < 1 else None
            decisive = [self._digests["gold"], pool, list(extra), targets, settings.model_dump()]
            record = Training(
                f"generation {generation}, {self._pattern.name}-{repetition}",
                fingerprint(self._untrained, seed, decisive),
                settings.model_dump()
                | {
                    "generation": generation,
                    "pattern": self._pattern.source,
                    "repetition": repetition,
                    "seed": seed,
                    "examples": len(targets),
                },
            )
            if not self._recall(record):
                self._train(record, list(extra), targets, seed)
        key = record.fingerprint if record else None
        scores = {role: self._scores(role, key) for role in self._sets}
        anchor = balanced_mean(scores.pop("gold"), [row.label for row in self._sets["gold"]])
        return Member(
            self._pattern.name, repetition, weight, len(targets), record, anchor=anchor, **scores
        )

    def _scores_key(self, role: str, member: str | None) -> str:
        return fingerprint(member or self._untrained, self._digests[role])

    def _recall(self, record: Training) -> bool:
        """Fill in `record` from the cache, if the scores are there or the weights to get them."""
        key, find = record.fingerprint, self._cache.find
        history = find("history", key)
        if not history:
            return False
        if not all(find("logits", self._scores_key(role, key)) for role in self._sets):
            if not (weights := find("weights", key)):
                return False
            self._backbone.load(key, weights)
        stored = read_json(history)
        record.history, record.usage = stored["history"], stored["usage"]
        self._observer.note(f"Reused {record.name} from the cache.")
        return True

    def terms(self, examples: list[Views], targets: list[int], seed: int) -> list[Term]:
        """`alpha * CE + (1 - alpha) * MLM`, the second on the pool."""
        settings, network = self._params.train, self._backbone.network
        order, masking = np.random.default_rng(seed).spawn(2)
        rate, truth = settings.rate(len(examples)), torch.tensor(targets)
        labelled = label_loss(self.cloze, examples, truth, cross_entropy, rate, order)
        terms = [Term("ce", settings.alpha, labelled)]
        if settings.alpha < 1:
            pool = [views[0] for views in self._encoded["pool"]]
            masker = Masker(self._backbone.checkpoint.tokenizer)
            unlabelled = mlm_loss(network, pool, masker, rate * settings.mlm_ratio, masking)
            terms.append(Term("mlm", 1 - settings.alpha, unlabelled))
        return terms

    def _train(self, record: Training, rows: list[int], targets: list[int], seed: int) -> None:
        settings, network = self._params.train, self._backbone.network
        examples = self._inputs("gold") + [self._inputs("pool")[row] for row in rows]
        terms = self.terms(examples, targets, seed)
        self._backbone.load(record.fingerprint)
        steps = settings.length(len(examples))
        train(network, terms, settings, steps, seed, record, self._observer)
        with self._cache.adding("weights", record.fingerprint) as draft:
            save_file(network.snapshot(), draft)
        with self._cache.adding("history", record.fingerprint) as draft:
            write_json(draft, asdict(record))

    def _scores(self, role: str, member: str | None) -> Logits:
        """The logits of a trained member, which is loaded if they are not cached, or of none."""
        key, ids = self._scores_key(role, member), [row.id for row in self._sets[role]]
        if path := self._cache.find("logits", key):
            return Logits(ids, self._labels, Logits.load(path).values)
        if member is None and self._backbone.holds:
            self._backbone.load(None)
        assert self._backbone.holds == member
        examples, title = self._inputs(role), f"Scoring the {role} texts with {self._pattern.name}"
        with self._observer.progress(title, token_count(examples)) as advance:
            values = self.cloze.score(examples, advance)
        table = Logits(ids, self._labels, values)
        with self._cache.adding("logits", key) as draft:
            table.save(draft)
        return table
