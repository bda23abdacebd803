"""Members that are a linear head: on a sentence encoder's embeddings, or on a text's words."""

from collections.abc import Iterator, Sequence
from functools import partial
from time import perf_counter

import numpy as np

from pet.arrays import Floats, Logits, centred, spread
from pet.config.params import Params
from pet.config.patterns import are_codes, joined
from pet.data.example import Example
from pet.ensemble.evidence import hits
from pet.members.base import Lessons, Member, Sets, languages_of, target_table
from pet.members.ridge import LinearHead, indicators
from pet.members.words import commonest, presence, unit_rows, words_in
from pet.models.backbone import Backbone, sentence_encoder
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import embedding_checkpoints
from pet.models.frozen import with_frozen
from pet.models.network import Advance, Network
from pet.models.sentence import SentenceModules
from pet.runtime.cache import Cache
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.steps.workspace import Workspace
from pet.text.tokens import Tokens, flat, token_count


class LinearMembers:
    """Makes each generation's member from one kind of features. It has no seed to repeat with."""

    def __init__(
        self,
        name: str,
        features: dict[str, Floats],
        names: dict[str, Floats] | None,
        sets: Sets,
        targets: Logits,
        observer: Observer,
        models: dict[str, str],
    ) -> None:
        """`names` says how well each label's name fits each row, if the names mean anything."""
        self.name, self._sets, self._targets, self._observer = name, sets, targets, observer
        width, self._models = len(targets.labels), models
        self._names = names or {role: np.zeros((len(rows), width)) for role, rows in sets.items()}
        self.features, self._head = features, LinearHead(features, self._names)
        self._digest = fingerprint(name, float(np.abs(features["pool"]).sum()))

    def member(self, generation: int, extra: Lessons, held_out: Logits | None) -> Member:
        """`held_out` is that of generation 0's member, unless this is that one."""
        start, gold = perf_counter(), self._targets
        targets = np.concatenate([gold.values, indicators([*extra.values()], len(gold.labels))])
        rows = {"gold": list(range(len(gold.ids))), "pool": list(extra)}
        fit = self._head.fit(rows, targets)
        learnt = np.concatenate([fit.scores[role][chosen] for role, chosen in rows.items()])
        record = None
        # The head is centred on the pool. Whether to trust the pool's mean is the merge's choice.
        offset = self._names["pool"].mean(axis=0) * spread(fit.scores["pool"])
        offset /= spread(self._names["pool"])
        if targets.any():
            counts = targets.sum(axis=0)
            offset = (
                -(targets.T @ learnt)[counts > 0].T @ (1 / counts[counts > 0]) / sum(counts > 0)
            )
            settings = {"generation": generation, "features": self.name, "examples": len(targets)}
            key = fingerprint(self._digest, generation, rows, np.argwhere(targets).tolist())
            record = Training(f"generation {generation}, {self.name}", key, settings)
            with self._observer.training(record):
                record.history.append({"loss": float((learnt - targets).var(axis=0).sum())})
                record.usage = {"seconds": perf_counter() - start}
        pool, monitor, seen = (
            Logits([row.id for row in self._sets[role]], gold.labels, fit.scores[role] + offset)
            for role in ("pool", "monitor", "gold")
        )
        held_out = held_out or seen.with_values(fit.standardised_held_out())
        untrained = hits(centred(self._names["gold"], self._names["pool"]), gold.values)
        weight = float(untrained.sum() / max(len(untrained), 1))
        tables = pool, monitor, seen, held_out, gold
        spoken = languages_of(self._sets)
        return Member(
            self.name, 0, weight, len(targets), record, *tables, True, spoken, self._models
        )


def _pooled(
    backbone: Backbone[Network], poolings: list[str], block: Sequence[Tokens], advance: Advance
) -> Floats:
    return backbone.network.pooled_states(block, advance, poolings)


def _embedded(
    rows: list[Example],
    segments: list[list[str]],
    backbone: Backbone[Network],
    observer: Observer,
    what: str,
) -> Floats:
    """[rows, size]: the sentence encoder's embeddings, with length 1."""
    checkpoint, length = backbone.checkpoint, backbone.encoder.max_length
    title = f"Reading the {what} with {checkpoint.public_name}"
    modules = SentenceModules.load(checkpoint.source)
    texts = [joined(segments, row.fields)[0] for row in rows]

    def compute() -> Floats:
        encoder = checkpoint.encoder(min(length, modules.max_length or length))
        examples = [(tokens,) for tokens in modules.encode(texts, encoder)]
        inputs = flat(with_frozen(examples, backbone, observer, title))
        with observer.progress(title, token_count(examples)) as advance:
            width = checkpoint.config.hidden_size * len(modules.poolings)
            work = partial(_pooled, backbone, modules.poolings)
            return modules.finish(backbone.rows(work, inputs, width, advance))

    key = fingerprint(backbone.fingerprint, length, modules.prompt, texts)
    return Cache().array("embeddings", key, compute)


def _embeddings(
    checkpoint: Checkpoint, sets: Sets, workspace: Workspace, params: Params, observer: Observer
) -> tuple[dict[str, Floats], dict[str, Floats] | None]:
    backbone, meanings = sentence_encoder(checkpoint, params), workspace.meanings()
    segments = workspace.segments()
    features = {
        k: _embedded(x, segments, backbone, observer, f"{k} texts") for k, x in sets.items()
    }
    if are_codes(meanings):
        return features, None
    texts = [Example("", {"text": text}) for own in meanings.values() for text in own]
    ends = np.cumsum([len(own) for own in meanings.values()])
    each = np.split(_embedded(texts, [["text"]], backbone, observer, "labels"), ends[:-1])
    names = unit_rows(np.array([own.mean(axis=0) for own in each]))
    return features, {role: vectors @ names.T for role, vectors in features.items()}


def linear_makers(
    sets: Sets, workspace: Workspace, params: Params, observer: Observer
) -> Iterator[LinearMembers]:
    """One at a time, so that only one model need be in memory."""
    targets = target_table(sets["gold"], workspace.labels(), workspace.schema().multi_label)
    taken: list[str] = []
    for checkpoint in embedding_checkpoints(workspace, params):
        short = checkpoint.public_name.rpartition("/")[2]
        name = f"embedding {short}" + f" {taken.count(short) + 1}" * (short in taken)
        taken.append(short)
        found = _embeddings(checkpoint, sets, workspace, params, observer)
        models = {checkpoint.name: checkpoint.published}
        yield LinearMembers(name, *found, sets, targets, observer, models)
    if params.embedding.words and workspace.reads_one_text():
        [fields] = workspace.segments()
        words = {
            role: [words_in(joined([fields], row.fields)[0]) for row in rows]
            for role, rows in sets.items()
        }
        vocabulary = commonest(words["pool"], params.embedding.words)
        features = {role: presence(texts, vocabulary) for role, texts in words.items()}
        yield LinearMembers("common words", features, None, sets, targets, observer, {})
