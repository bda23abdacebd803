"""Members that are a linear head: on a sentence encoder's embeddings, or on a text's words."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from pet.arrays import Floats, standardized, unit_rows
from pet.config.patterns import are_codes, joined
from pet.example import Example
from pet.members.base import Context, Member, SavedEnsemble, TrainingSet
from pet.members.stored import open_base, save_base
from pet.models.backbone import Backbone, frozen_encoder, map_rows
from pet.models.checkpoint import Checkpoint
from pet.models.frozen import with_frozen
from pet.models.network import Advance, Network
from pet.models.sentence import SentenceModules
from pet.runtime.cache import Cache
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.tokens import Tokens, flat, token_count
from pet.training.ridge import HeadFit, LinearHead

# Scripts from Thai onward mostly have no spaces, so there each character counts as a word.
_WORD = r"[^\W\u0e00-\U0010ffff]+|[^\w\s]|\w"


class LinearMember(Member[Any]):
    """A ridge regression on fixed features of one text. Its inputs are [rows, features]."""

    closed_form = True

    def __init__(self, name: str, fields: list[str]) -> None:
        super().__init__(name)
        self.fields = fields
        self.settings = {"features": name}

    def _texts(self, rows: Sequence[Example]) -> list[str]:
        return [joined([self.fields], row.fields)[0] for row in rows]

    @abstractmethod
    def features(
        self, texts: list[str], observer: Observer | None = None, title: str = ""
    ) -> Floats:
        """Return [texts, features]. With an observer, this is part of a run and may be cached."""

    def standardize(
        self, context: Context, identity: object, scoring: Floats | None = None
    ) -> None:
        """Fit the head's scaling to the pool. `scoring` maps features to zero-shot scores."""
        self._pool_rows = pool = context.splits.pool
        title = f"Reading the pool texts for {self.name}"
        self._pool = features = self.features(self._texts(pool), context.observer, title)
        targets = context.splits.targets[:0]
        self._scoring = (
            np.zeros((features.shape[1], targets.shape[1])) if scoring is None else scoring
        )
        self._head = LinearHead(features, features @ self._scoring)
        self.identity = [identity, fingerprint(self._texts(pool)), self.fields]
        self._keep(self._fit(TrainingSet([], targets, 0, [])))

    def encode(self, rows: Sequence[Example]) -> Any:
        """Return the rows' features."""
        return self.features(self._texts(rows))

    def encode_cached(self, rows: Sequence[Example], observer: Observer, title: str) -> Any:
        """Return the rows' features. The pool's are at hand already."""
        if rows is self._pool_rows:
            return self._pool
        return self.features(self._texts(rows), observer, title)

    def _fit(self, examples: TrainingSet[Any]) -> HeadFit:
        features = np.reshape(examples.inputs, (-1, len(self._scoring)))
        return self._head.fit(
            features, features @ self._scoring, examples.targets, examples.labeled
        )

    def _keep(self, fit: HeadFit) -> None:
        weights = fit.feature_weights + self._scoring @ fit.score_weights
        self.state = {"weights": weights, "bias": fit.bias}

    def fit(
        self, examples: TrainingSet[Any], seed: int, record: Training, observer: Observer
    ) -> None:
        """Fit the head in closed form."""
        self._keep(self._fit(examples))
        errors = self.logits(examples.inputs) - examples.targets
        record.history.append({"loss": float(errors.var(axis=0).sum())})

    def logits(self, inputs: Sequence[Any]) -> Floats:
        """Apply the head."""
        weights = self.state["weights"]
        logits: Floats = np.reshape(inputs, (-1, len(weights))) @ weights + self.state["bias"]
        return logits

    def out_of_fold_logits(self, examples: TrainingSet[Any], pool: Sequence[Any]) -> Floats:
        """Return the exact leave-one-out logits."""
        fit = self._fit(examples)
        return standardized(fit.leave_one_out, fit.logits(self._pool, self._pool @ self._scoring))


def _pooled(
    backbone: Backbone[Network], poolings: list[str], block: Sequence[Tokens], advance: Advance
) -> Floats:
    return backbone.network.pooled_states(block, advance, poolings)


class EmbeddingMember(LinearMember):
    """A head on sentence embeddings. It starts from each text's similarity to the labels."""

    kind = "embedding"

    def __init__(
        self, name: str, fields: list[str], backbone: Backbone[Network], max_length: int
    ) -> None:
        super().__init__(name, fields)
        checkpoint = backbone.checkpoint
        self.checkpoints = [checkpoint]
        self._backbone = backbone
        self._modules = SentenceModules.load(checkpoint.source)
        self._encoder = checkpoint.encoder(min(max_length, self._modules.max_length or max_length))

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield a member for each sentence encoder, one at a time."""
        taken: list[str] = []
        for model in context.encoders:
            checkpoint = Checkpoint(model, "embedding.model")
            short = checkpoint.public_name.rpartition("/")[2]
            name = (
                f"embedding {short} {taken.count(short) + 1}"
                if short in taken
                else f"embedding {short}"
            )
            taken.append(short)
            backbone = frozen_encoder(checkpoint, context.precision, context.executor)
            member = cls(name, context.splits.segments[0], backbone, context.params.max_length)
            descriptions = [list(texts) for texts in context.descriptions.values()]
            scoring = None if are_codes(context.descriptions) else member._labels(descriptions).T
            member.standardize(context, [member._key, descriptions], scoring)
            yield member
            backbone.unload()  # The caller still holds this member while the next one loads.

    def _labels(self, descriptions: list[list[str]]) -> Floats:
        """Return [labels, features]: the mean embedding of each label's descriptions."""
        embedded = self.features([text for texts in descriptions for text in texts], Observer())
        each = np.split(embedded, np.cumsum([len(texts) for texts in descriptions])[:-1])
        return unit_rows(np.array([own.mean(axis=0) for own in each]))

    @property
    def _key(self) -> str:
        setup = self._backbone.fingerprint, self._encoder.max_length, self._modules.prompt
        return fingerprint(fingerprint_code(SentenceModules.__module__), setup)

    def features(
        self, texts: list[str], observer: Observer | None = None, title: str = ""
    ) -> Floats:
        """Return the texts' embeddings, with length 1."""
        backbone, modules = self._backbone, self._modules

        def compute() -> Floats:
            examples = [(tokens,) for tokens in modules.encode(texts, self._encoder)]
            # The frozen layers' output is kept too, since the student may be this encoder.
            inputs = with_frozen(examples, backbone, observer, title) if observer else examples
            with (observer or Observer()).progress(title, token_count(examples)) as advance:
                width = backbone.checkpoint.config.hidden_size * len(modules.poolings)
                work = partial(_pooled, backbone, modules.poolings)
                return modules.finish(
                    map_rows(backbone.executor, work, flat(inputs), width, advance)
                )

        key = fingerprint(fingerprint_code(__name__), self._key, texts) if observer else ""
        return Cache().array("embeddings", key, compute) if observer else compute()

    def shortened(self, rows: Sequence[Example]) -> list[bool]:
        """Return whether the encoder cuts each row to fit."""
        return [each.truncated for each in self._modules.encode(self._texts(rows), self._encoder)]

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the encoder with its modules."""
        base = save_base(self._backbone, folder)
        self._modules.save(folder / f"base-{base}")
        length, prompt = self._encoder.max_length, self._modules.prompt
        return {"base": base, "fields": self.fields, "max_length": length, "prompt": prompt}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open the encoder."""
        build = partial(frozen_encoder, precision=saved.precision)
        backbone = open_base(int(description["base"]), saved, build)
        member = cls(name, description["fields"], backbone, description["max_length"])
        member._modules = replace(member._modules, prompt=description["prompt"])
        return member


class WordsMember(LinearMember):
    """A head on a bag of the pool's commonest words, which sees what an embedding passes over."""

    kind = "words"

    def __init__(self, name: str, fields: list[str], vocabulary: list[str]) -> None:
        super().__init__(name, fields)
        self._vocabulary = vocabulary

    @staticmethod
    def _vectorizer(vocabulary: list[str] | None = None) -> Any:
        return CountVectorizer(
            preprocessor=str.casefold, token_pattern=_WORD, binary=True, vocabulary=vocabulary
        )

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield one member, if the task reads one text and the settings ask for words."""
        (fields, *pair), size = context.splits.segments, context.params.embedding.words
        if size and not pair:
            member, vectorizer = cls("common words", fields, []), cls._vectorizer()
            # The vectorizer refuses an empty vocabulary, so a pool without words is given one.
            texts = [*filter(str.strip, member._texts(context.splits.pool))] or ["."]
            counts = vectorizer.fit_transform(texts).sum(axis=0).A1
            commonest = np.argsort(-counts, kind="stable")[:size]
            member._vocabulary = vectorizer.get_feature_names_out()[commonest].tolist()
            member.standardize(context, size)
            yield member

    def features(
        self, texts: list[str], observer: Observer | None = None, title: str = ""
    ) -> Floats:
        """Return which words each text holds, scaled to length 1."""
        present = self._vectorizer(self._vocabulary).transform(texts)
        return unit_rows(present.astype(np.float32).toarray())

    def save(self, folder: Path) -> dict[str, Any]:
        """Describe it by its vocabulary."""
        return {"fields": self.fields, "vocabulary": self._vocabulary}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open it with its vocabulary."""
        return cls(name, description["fields"], description["vocabulary"])


def linear_members(context: Context) -> Iterator[LinearMember]:
    """Yield the run's linear members, one at a time."""
    yield from EmbeddingMember.build(context)
    yield from WordsMember.build(context)
