"""Members that are a linear head on a sentence encoder's embeddings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from pet.arrays import Floats, unit_rows
from pet.config.patterns import EMBEDDING, are_codes
from pet.example import Example
from pet.members.base import Context, SavedEnsemble
from pet.members.linear import LinearMember
from pet.members.stored import open_base, save_base
from pet.models.backbone import Backbone, frozen_encoder
from pet.models.checkpoint import Checkpoint
from pet.models.network import Advance, Network, unobserved
from pet.models.sentence import SentenceModules
from pet.runtime.blocks import Blocks, cached_blocks
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.text.tokens import Tokens, in_blocks


def _pooled(
    backbone: Backbone[Network], poolings: list[str], block: Sequence[Tokens], advance: Advance
) -> Floats:
    return backbone.network.pooled_states(block, advance, poolings)


class EmbeddingMember(LinearMember):
    """A head on sentence embeddings. It starts from each text's similarity to the labels."""

    kind = "embedding"

    def __init__(
        self,
        name: str,
        fields: list[str],
        backbone: Backbone[Network],
        modules: SentenceModules,
        max_length: int,
    ) -> None:
        super().__init__(name, fields)
        checkpoint = backbone.checkpoint
        self.checkpoints = [checkpoint]
        self._backbone = backbone
        self._labels: Floats
        """[labels, features]: each label's embedding."""
        self._modules = modules
        self._encoder = checkpoint.encoder(min(max_length, modules.max_length or max_length))

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield a member for each sentence encoder, one at a time."""
        taken: list[str] = []
        for model in context.encoders:
            checkpoint = Checkpoint(model, "embedding.model")
            short = checkpoint.public_name.rpartition("/")[2]
            name = EMBEDDING + (f"{short} {taken.count(short) + 1}" if short in taken else short)
            taken.append(short)
            backbone = frozen_encoder(checkpoint, context.precision, context.executor)
            fields, modules = context.splits.segments[0], SentenceModules.load(checkpoint.source)
            member = cls(name, fields, backbone, modules, context.params.max_length)
            descriptions = [list(texts) for texts in context.descriptions.values()]
            member._labels = member._embed_labels(descriptions)
            if are_codes(context.descriptions):  # Such names say nothing of a text.
                member._labels[:] = 0
            member.standardize(context, [member._key, descriptions])
            yield member
            backbone.unload()  # The caller still holds this member while the next one loads.

    def _embed_labels(self, descriptions: list[list[str]]) -> Floats:
        """Return [labels, features]: the mean embedding of each label's descriptions."""
        blocks = dict(self._embed(list(chain(*descriptions)), Observer()))
        embedded = np.vstack([blocks[index] for index in sorted(blocks)])
        each = np.split(embedded, np.cumsum([len(texts) for texts in descriptions])[:-1])
        return unit_rows(np.array([own.mean(axis=0) for own in each]))

    @property
    def _key(self) -> str:
        setup = self._backbone.fingerprint, self._encoder.max_length, self._modules.prompt
        return fingerprint(fingerprint_code(SentenceModules.__module__), setup)

    def _tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return self._modules.encode(texts, self._encoder)

    def _embed(self, texts: list[str], observer: Observer, title: str = "") -> Blocks:
        """Yield the texts' embeddings through the cache, where no label changes them."""
        backbone, setup = self._backbone, fingerprint(fingerprint_code(__name__), self._key)
        work = partial(_pooled, backbone, self._modules.poolings)
        found = cached_blocks(
            setup, in_blocks(texts), self._tokenize, work, backbone.executor, observer, title
        )
        return ((index, self._modules.finish(pooled)) for index, pooled in found)

    def _with_scores(self, features: Floats) -> Floats:
        return np.hstack([features, features @ self._labels.T], dtype=np.float32)

    def encode(self, rows: Sequence[Example]) -> Any:
        """Return each row's embedding, of length 1, and its similarity to each label."""
        inputs, modules = self._tokenize(self.texts(rows)), self._modules
        pooled = _pooled(self._backbone, modules.poolings, inputs, unobserved)
        return self._with_scores(modules.finish(pooled))

    def read(self, rows: Sequence[Example], observer: Observer, title: str) -> Blocks:
        """Read the blocks that the cache lacks."""
        found = self._embed(self.texts(rows), observer, title)
        return ((index, self._with_scores(features)) for index, features in found)

    def shortened(self, rows: Sequence[Example]) -> list[bool]:
        """Return whether the encoder cuts each row to fit."""
        return [each.truncated for each in self._tokenize(self.texts(rows))]

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the encoder with its modules."""
        base = save_base(self._backbone, folder)
        self._modules.save(folder / f"base-{base}")
        length, prompt = self._encoder.max_length, self._modules.prompt
        described = {"base": base, "fields": self.fields, "max_length": length, "prompt": prompt}
        return described | {"labels": self._labels.tolist()}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open the encoder."""
        build = partial(frozen_encoder, precision=saved.precision)
        backbone = open_base(int(description["base"]), saved, build)
        modules = SentenceModules.load(backbone.checkpoint.source, unpickle=False)
        modules = replace(modules, prompt=description["prompt"])
        member = cls(name, description["fields"], backbone, modules, description["max_length"])
        member._labels = np.array(description["labels"], np.float32)
        return member
