"""Examples to token ids, through a template."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from pet.arrays import Ints
from pet.config.patterns import Field, Marker, Template, Text, joined
from pet.errors import PetError
from pet.example import Example
from pet.text.tokens import Tokens, Views, flat

_LITERAL = -1
_CHUNK = 512  # Tokenizing this many rows at a time bounds the memory that long texts take.
_CHARACTERS_PER_TOKEN = 64  # Far above any real text's: what lies beyond is not even tokenized.
_CHARACTERS_IF_SHORT = 6  # A text with more for each token allowed is unlikely to fit.
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+")

Triples = list[tuple[int, int, int]]
"""Each token with its start and end in the text."""


class _Run(NamedTuple):
    """A filled template's text between two markers."""

    text: str
    parts: list[Text | Field]
    pieces: list[str]
    skipped: int
    """The number of leading spaces that were stripped from the joined pieces to give `text`."""

    def owners(self, starts: Ints, ends: Ints) -> Ints:
        """Return each token's field by its index, or _LITERAL if it holds any of the pattern."""
        names = [_LITERAL if isinstance(part, Text) else i for i, part in enumerate(self.parts)]
        bounds = np.cumsum([len(piece) for piece in self.pieces]) - self.skipped
        first, last = (bounds.searchsorted(x.clip(0), "right") for x in (starts, ends - 1))
        owners: Ints = np.array(names, np.int32)[last]
        for token in np.flatnonzero(first < last):  # Few tokens reach into a second part.
            end = ends[token]
            start = min(end - len(self.text[starts[token] : end].lstrip()), end - 1)
            within = range(bounds.searchsorted(start, "right"), last[token] + 1)
            owners[token] = min(names[part] for part in within if self.pieces[part])
        return owners


def _fill(
    run: list[Text | Field], left: Marker | None, right: Marker | None, row: Mapping[str, str]
) -> _Run:
    """Fill the parts between two markers, and join them, as the model saw text in pretraining."""
    pieces = [part.text if isinstance(part, Text) else row[part.name] for part in run]
    text = "".join(pieces)
    text = text if right is None else text.rstrip()  # A label word brings its own space.
    skipped = 0 if left is Marker.MASK else len(text) - len(text.lstrip())
    return _Run(text[skipped:], run, pieces, skipped)


def _clipped(texts: dict[str, str], max_length: int) -> dict[str, str]:
    """Drop words from the longest text that no input would keep, to save tokenizing them.

    That text still has more tokens than fit, and than any other. It ends as it did, since what
    follows it may share a token with its end.
    """
    name = max(texts, key=lambda each: len(texts[each]))
    if len(text := texts[name]) <= 4 * max_length:
        return texts
    others = (len(each.encode(errors="replace")) for key, each in texts.items() if key != name)
    head = re.match(rf"(?:\W*+\w\S*+\s++){{{max([max_length, *others]) + 1}}}", text)
    end = text.rstrip().rfind(" ")
    return texts | {name: head[0] + text[end:]} if head and end > head.end() else texts


def shorten(lengths: Sequence[int], budget: int) -> list[int]:
    """Truncate longest first: return the lengths that are left when their sum fits `budget`."""
    kept = list(lengths)
    for rank, index in enumerate(sorted(range(len(kept)), key=kept.__getitem__)):
        kept[index] = min(kept[index], budget // (len(kept) - rank))
        budget -= kept[index]
    return kept


class Encoder:
    """A tokenizer that fills templates, in such a way that data can never add a special token.

    An input over `max_length` tokens loses the ends of its longest fields, and never any of the
    template's own words.
    """

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        """`tokenizer` is one of transformers, or a `SavedTokenizer`."""
        self.tokenizer = tokenizer
        self.typed = "token_type_ids" in tokenizer.model_input_names
        """Whether the model is told to which text of a pair each token belongs."""
        self.max_length = max_length
        self._structural = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self._mask = tokenizer.mask_token_id
        self._frames = {False: self._frame("a"), True: self._frame("a", "a")}
        """The layouts of one segment and of two, by whether the template has a separator."""

    @property
    def _backend(self) -> Any:
        """The tokenizer's engine, set to spell out special tokens and neither to cut nor to pad.

        Each call through transformers sets it anew.
        """
        backend = self.tokenizer.backend_tokenizer
        if backend.truncation or backend.padding or not backend.encode_special_tokens:
            backend.no_truncation()
            backend.no_padding()
            backend.encode_special_tokens = True
        return backend

    def _spell(self, texts: list[str]) -> list[Any]:
        return list(self._backend.encode_batch(texts, add_special_tokens=False))

    def ids(self, texts: list[str]) -> list[list[int]]:
        """Return each text's tokens. This is quicker than `tokenize`, which gives their places."""
        return [x.ids for x in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    def _frame(self, *segments: str) -> list[tuple[int | None, int]]:
        """Return the tokenizer's layout as (special token, type) pairs, with None for a segment."""
        probe = self._backend.encode(*segments)
        frame: list[tuple[int | None, int]] = []
        columns = zip(probe.sequence_ids, probe.ids, probe.type_ids, strict=True)
        for segment, group in groupby(columns, key=lambda column: column[0]):
            entries = [(token, kind if self.typed else 0) for _, token, kind in group]
            frame += entries if segment is None else [(None, entries[0][1])]
        return frame

    def tokenize(self, texts: list[str]) -> list[Triples]:
        """Return each text as (token, start, end) triples. Special tokens are spelt as text."""
        result = []
        for text, spelt in zip(texts, self._spell(texts), strict=True):
            ids, offsets = spelt.ids, spelt.offsets
            if ids and self._structural.isdisjoint(ids):
                result.append(list(zip(ids, *zip(*offsets, strict=True), strict=True)))
                continue
            triples = []
            for token, (start, end) in zip(ids, offsets, strict=True):
                if token in self._structural and end > start:
                    # Unigram vocabularies (XLM-R) hold `</s>` as an ordinary piece too.
                    letters = self.ids(list(text[start:end]))
                    triples += [(piece, start, end) for letter in letters for piece in letter]
                else:
                    triples.append((token, start, end))
            result.append(triples)
        return result

    def tokenize_words(self, words: list[str]) -> list[Triples]:
        """Tokenize label words, each after a space, wherever the blank stands."""
        spelt = self.tokenize([f" {word}" for word in words])
        for word, triples in zip(words, spelt, strict=True):
            # Chinese has no spaces, and SentencePiece would spend a mask on this one.
            is_long_chinese = _HAN.match(word) and len(triples) > 1
            if is_long_chinese and not self.tokenizer.decode(triples[0][0]).strip():
                del triples[0]
        return spelt

    def _word_starts(self, text: str) -> set[int]:
        """Find where words start: by the tokenizer, and in Chinese by a word segmenter."""
        from rjieba import tokenize as segment

        [found] = self._spell([text])
        starts = {found.word_to_chars(word)[0] for word in set(found.word_ids)}
        for run in _HAN.finditer(text):
            starts -= set(range(*run.span()))
            starts |= {run.end(), *(run.start() + start for _, start, _ in segment(run[0]))}
        return starts

    def encode(
        self, template: Template, rows: Sequence[Mapping[str, str]], masks: int = 1
    ) -> list[Tokens]:
        """Encode each row through the template, with `masks` mask tokens for the blank."""
        return [tokens for (tokens,) in self.encode_widths(template, rows, [[masks]] * len(rows))]

    def encode_widths(
        self,
        template: Template,
        rows: Sequence[Mapping[str, str]],
        widths: Sequence[list[int]],
        starts: bool = False,
    ) -> list[Views]:
        """Encode each row once for each of its `widths`, the numbers of masks in the blank.

        With `starts`, the tokens that start a word are marked.
        """
        runs: list[list[Text | Field]] = [[]]
        markers = []
        for part in template.parts:
            if isinstance(part, Marker):
                markers.append(part)
                runs.append([])
            else:
                runs[-1].append(part)
        sides = list(zip(runs, [None, *markers], [*markers, None], strict=True))
        fields = template.fields
        most = self.max_length * _CHARACTERS_PER_TOKEN
        encoded: list[Views] = []
        for start in range(0, len(rows), _CHUNK):
            filled = []
            for row in rows[start : start + _CHUNK]:
                texts = {name: row[name][:most] for name in fields}
                texts = _clipped(texts, self.max_length)
                filled.append([_fill(run, left, right, texts) for run, left, right in sides])
            encoded += self._encode(filled, markers, widths[start : start + _CHUNK], starts)
        return encoded

    def _encode(
        self,
        rows: list[list[_Run]],
        markers: list[Marker],
        widths: Sequence[list[int]],
        starts: bool,
    ) -> list[Views]:
        """Encode filled rows, tracing tokens to their fields only where that is needed.

        Most rows fit and hold no special token, so their ids are enough.
        """
        found: dict[int, Views] = {}
        most = self.max_length * _CHARACTERS_IF_SHORT
        short = [i for i, runs in enumerate(rows) if sum(len(run.text) for run in runs) <= most]
        if short and not starts:
            texts = [run.text for index in short for run in rows[index]]
            spelt = iter(self.ids(texts))
            for index in short:
                ids = list(islice(spelt, len(markers) + 1))
                length = self._added(markers, max(widths[index])) + sum(map(len, ids))
                if length <= self.max_length and all(map(self._structural.isdisjoint, ids)):
                    found[index] = tuple(self._framed(ids, markers, x) for x in widths[index])
        rest = [index for index in range(len(rows)) if index not in found]
        traced = iter(self._trace([run for index in rest for run in rows[index]], starts))
        for index in rest:
            runs = list(islice(traced, len(markers) + 1))
            found[index] = tuple(self._shortened(runs, markers, x, starts) for x in widths[index])
        return [found[index] for index in range(len(rows))]

    def encode_joined(
        self, segments: list[list[str]], rows: Sequence[Example], starts: bool = False
    ) -> list[Views]:
        """Encode rows for a sequence classifier, as the tokenizer would one text or a pair.

        `segments` lists the fields of each text. An empty second segment stands for a candidate:
        the row is then encoded once for each.
        """
        template = Template.parse("{a}" if len(segments) == 1 else "{a}{sep}{b}")
        texts: list[list[dict[str, str]]] = []
        for row in rows:
            pair = dict(zip("ab", joined(segments, row.fields), strict=False))
            texts.append([pair] if segments[-1] else [pair | {"b": x} for x in row.candidates])
        every = list(chain(*texts))
        inputs = iter(flat(self.encode_widths(template, every, [[1]] * len(every), starts)))
        return [tuple(islice(inputs, len(each))) for each in texts]

    def _trace(self, runs: list[_Run], starts: bool) -> list[Ints]:
        """Return [3, tokens] for each run: a token's id, its field, and if it starts a word."""
        result: list[Ints] = []
        for run, triples in zip(runs, self.tokenize([run.text for run in runs]), strict=True):
            ids, begins, ends = np.fromiter(chain(*triples), np.int32).reshape(-1, 3).T
            opens = np.zeros_like(ids)
            if starts:  # The bytes of one character all start where it does.
                places, firsts = np.unique(begins, return_index=True)
                opens[firsts] = np.isin(places, list(self._word_starts(run.text)))
            result.append(np.stack([ids, run.owners(begins, ends), opens]))
        return result

    def _added(self, markers: list[Marker], masks: int) -> int:
        """Count the special tokens in an input."""
        special = sum(token is not None for token, _ in self._frames[Marker.SEP in markers])
        return special + masks if Marker.MASK in markers else special

    def _shortened(
        self, runs: Sequence[Ints], markers: list[Marker], masks: int, starts: bool
    ) -> Tokens:
        """Make an input from traced runs, cutting the fields' ends until it fits."""
        fields = [
            (run, np.flatnonzero(owners == owner))
            for run, (_, owners, _) in enumerate(runs)
            for owner in sorted(set(owners.tolist()) - {_LITERAL})
        ]
        fixed = self._added(markers, masks)
        fixed += sum(int((owners == _LITERAL).sum()) for _, owners, _ in runs)
        if fixed + len(fields) > self.max_length:
            raise PetError(
                f"A pattern's own words take {fixed} tokens, which leaves no room for the text "
                f"within {self.max_length}. Raise max_length or shorten the pattern."
            )
        lengths = [len(positions) for _, positions in fields]
        kept = shorten(lengths, self.max_length - fixed)
        keep = [np.ones(len(ids), bool) for ids, _, _ in runs]
        for (run, positions), length in zip(fields, kept, strict=True):
            keep[run][positions[length:]] = False
        runs = [run[:, wanted] for run, wanted in zip(runs, keep, strict=True)]
        tokens = self._framed([run[0].tolist() for run in runs], markers, masks)
        opens = None
        if starts:
            opens = np.ones(len(tokens), bool)
            opens[~np.isin(tokens.ids, list(self._structural))] = np.hstack(runs)[2]
        return replace(tokens, truncated=kept != lengths, starts=opens)

    def _framed(self, runs: list[list[int]], markers: list[Marker], masks: int) -> Tokens:
        """Make an input from the runs' ids, with the masks and the tokenizer's special tokens."""
        segments: list[list[int]] = [[]]
        for run, marker in zip(runs, [*markers, None], strict=True):
            segments[-1] += run
            if marker is Marker.MASK:
                segments[-1] += [self._mask] * masks
            elif marker is Marker.SEP:
                segments.append([])
        ids, types = [], []
        for token, kind in self._frames[Marker.SEP in markers]:
            piece = segments.pop(0) if token is None else [token]
            ids += piece
            types += [kind] * len(piece)
        first = ids.index(self._mask) if Marker.MASK in markers else 0
        read = np.arange(first, first + masks)
        return Tokens(np.array(ids, np.int32), np.array(types, np.int8), read)
