"""Examples to token ids, through a template."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from pet.values.errors import PetError
from pet.values.logits import Floats, Ints
from pet.values.pattern import Field, Marker, Template, Text, joined

_LITERAL = -1
_CHARACTERS_PER_TOKEN = 64  # Far above any real text's: what lies beyond is not even tokenized.


@dataclass(frozen=True, eq=False, slots=True)
class Tokens:
    """One input of a network."""

    ids: Ints
    types: Ints
    """The segment of each token."""
    read: Ints
    """The positions whose outputs are needed: the blank's masks, or else the first token."""
    truncated: bool = False
    frozen: Floats | None = None
    """[tokens, hidden]: what the frozen layers make of this input, if it has been kept."""

    def __len__(self) -> int:
        return len(self.ids)


def attach(inputs: Sequence[Tokens], frozen: Floats) -> list[Tokens]:
    """The inputs, each with its own part of the frozen layers' output for them all."""
    parts = np.split(frozen, np.cumsum([len(tokens) for tokens in inputs])[:-1])
    return [replace(tokens, frozen=part) for tokens, part in zip(inputs, parts, strict=True)]


def fingerprint_tokens(inputs: Iterable[Tokens]) -> str:
    digest = hashlib.sha256()
    for tokens in inputs:
        parts = [np.array([len(tokens), len(tokens.read)]), tokens.ids, tokens.types, tokens.read]
        digest.update(np.concatenate(parts).astype("<i4").tobytes())
    return digest.hexdigest()


def shorten(lengths: Sequence[int], budget: int) -> list[int]:
    """The lengths left after taking tokens from the longest until the sum fits `budget`."""
    kept = list(lengths)
    for rank, index in enumerate(sorted(range(len(kept)), key=kept.__getitem__)):
        kept[index] = min(kept[index], budget // (len(kept) - rank))
        budget -= kept[index]
    return kept


class Encoder:
    """Fills templates and tokenizes them, so that data can never add a special token."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self.tokenizer = tokenizer
        self.max_length = max_length
        self._structural = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self._frames = [self._frame("a"), self._frame("a", "a")]

    def _frame(self, *segments: str) -> list[tuple[int | None, int]]:
        """The tokenizer's layout as (special token, type) pairs, with None for each segment."""
        probe = self.tokenizer(*segments, return_token_type_ids=True)
        typed = "token_type_ids" in self.tokenizer.model_input_names
        frame: list[tuple[int | None, int]] = []
        columns = zip(probe.sequence_ids(), probe.input_ids, probe.token_type_ids, strict=True)
        for segment, group in groupby(columns, key=lambda column: column[0]):
            entries = [(token, kind if typed else 0) for _, token, kind in group]
            frame += entries if segment is None else [(None, entries[0][1])]
        return frame

    def tokenize(self, texts: list[str]) -> list[list[tuple[int, int, int]]]:
        """Each text as (token, start, end) triples, with special tokens spelt out as text."""
        if not texts:
            return []
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        batch = self.tokenizer(texts, return_offsets_mapping=True, **options)
        result = []
        for text, ids, offsets in zip(texts, batch.input_ids, batch.offset_mapping, strict=True):
            triples = []
            for token, (start, end) in zip(ids, offsets, strict=True):
                if token in self._structural and end > start:
                    # Unigram vocabularies (XLM-R) hold `</s>` as an ordinary piece too.
                    letters = self.tokenizer(list(text[start:end]), **options).input_ids
                    triples += [(piece, start, end) for letter in letters for piece in letter]
                else:
                    triples.append((token, start, end))
            result.append(triples)
        return result

    def tokenize_words(self, words: list[str]) -> list[list[tuple[int, int, int]]]:
        """Label words, each after a space, wherever the blank stands."""
        return self.tokenize([f" {word}" for word in words])

    def encode(
        self, template: Template, rows: Sequence[Mapping[str, str]], masks: int = 1
    ) -> list[Tokens]:
        """Each row through the template, with `masks` mask tokens for the blank."""
        runs: list[list[Text | Field]] = [[]]
        markers = []
        for part in template.parts:
            if isinstance(part, Marker):
                markers.append(part)
                runs.append([])
            else:
                runs[-1].append(part)
        encoded: list[Tokens] = []
        for start in range(0, len(rows), 512):  # Bounds the memory that long texts take.
            chunk = rows[start : start + 512]
            columns = [
                self._tokenize_run(run, chunk, after is Marker.MASK, before is not None)
                for run, after, before in zip(runs, [None, *markers], [*markers, None], strict=True)
            ]
            encoded += [self._assemble(row, markers, masks) for row in zip(*columns, strict=True)]
        return encoded

    def encode_joined(
        self, segments: list[list[str]], rows: Sequence[Mapping[str, str]]
    ) -> list[Tokens]:
        """The final classifier's input: what the tokenizer makes of one text, or of a pair."""
        template = Template.parse("{a}" if len(segments) == 1 else "{a}{sep}{b}")
        texts = [dict(zip("ab", joined(segments, row), strict=False)) for row in rows]
        return self.encode(template, texts)

    def _tokenize_run(
        self,
        run: list[Text | Field],
        rows: Sequence[Mapping[str, str]],
        after_mask: bool,
        before_marker: bool,
    ) -> list[tuple[Ints, Ints]]:
        """For each row, the tokens between two markers and the part that owns each token.

        Neighbouring parts are joined first, as the model saw text in pretraining.
        """
        texts, owners, most = [], [], self.max_length * _CHARACTERS_PER_TOKEN
        for row in rows:
            pieces = [p.text if isinstance(p, Text) else row[p.name][:most] for p in run]
            names = [_LITERAL if isinstance(part, Text) else i for i, part in enumerate(run)]
            text = "".join(pieces)
            text = text.rstrip() if before_marker else text  # A label word brings its own space.
            skipped = 0 if after_mask else len(text) - len(text.lstrip())
            texts.append(text[skipped:])
            owners.append(np.repeat(names, [len(piece) for piece in pieces])[skipped:].tolist())
        result: list[tuple[Ints, Ints]] = []
        for text, owner, triples in zip(texts, owners, self.tokenize(texts), strict=True):
            ids, parts = [], []
            for token, start, end in triples:
                first = min(end - len(text[start:end].lstrip()), end - 1)
                ids.append(token)
                # A token that holds any of the pattern's own characters counts as the pattern's.
                parts.append(min(owner[max(first, 0) : end], default=owner[0]))
            result.append((np.array(ids, np.int32), np.array(parts, np.int32)))
        return result

    def _assemble(
        self, runs: tuple[tuple[Ints, Ints], ...], markers: list[Marker], masks: int
    ) -> Tokens:
        frame = self._frames[Marker.SEP in markers]
        fields = [
            (run, np.flatnonzero(owners == owner))
            for run, (_, owners) in enumerate(runs)
            for owner in sorted(set(owners.tolist()) - {_LITERAL})
        ]
        fixed = sum(token is not None for token, _ in frame) + masks * (Marker.MASK in markers)
        fixed += sum(int((owners == _LITERAL).sum()) for _, owners in runs)
        if fixed + len(fields) > self.max_length:
            raise PetError(
                f"A pattern's own words take {fixed} tokens, which leaves no room for the text "
                f"within {self.max_length}. Raise max_length or shorten the pattern."
            )
        lengths = [len(positions) for _, positions in fields]
        kept = shorten(lengths, self.max_length - fixed)
        keep = [np.ones(len(ids), bool) for ids, _ in runs]
        for (run, positions), length in zip(fields, kept, strict=True):
            keep[run][positions[length:]] = False

        segments: list[list[int]] = [[]]
        for (run_ids, _), wanted, marker in zip(runs, keep, [*markers, None], strict=True):
            segments[-1] += run_ids[wanted].tolist()
            if marker is Marker.MASK:
                segments[-1] += [self.tokenizer.mask_token_id] * masks
            elif marker is Marker.SEP:
                segments.append([])
        ids, types = [], []
        for token, kind in frame:
            piece = segments.pop(0) if token is None else [token]
            ids += piece
            types += [kind] * len(piece)
        first = ids.index(self.tokenizer.mask_token_id) if Marker.MASK in markers else 0
        read = np.arange(first, first + masks)
        return Tokens(np.array(ids, np.int32), np.array(types, np.int8), read, kept != lengths)
