"""One row of data."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

Origin = Literal["data", "random", "selected", "searched"]
"""How a row came to be labelled. It was labelled in the task's `data`, or else it was drawn at
`random`, `selected` by the model or `searched` for by the user."""


@dataclass(frozen=True)
class Example:
    """One text to classify, or several that belong together, with its label if it has one."""

    id: str
    """The file's role and the row's number in it, as in `test:17`, or `test:17.2` if nested."""
    fields: dict[str, str]
    label: str | None = None
    language: str = ""
    candidates: list[str] = field(default_factory=list)
    """The example's own label words, if the task takes them from the data."""
    answers: list[str] = field(default_factory=list)
    """Every right one of listed candidates. `label` is the place of the first."""
    labels: list[str] | None = None
    """All the labels of a labelled row in a multi-label task. `label` is their list as text."""
    reviewed: bool = False
    """Whether its label comes from `pet label` or from a sheet of `pet suggest`."""
    weak: dict[str, Any] = field(default_factory=dict)
    """For each column of weak labels that is filled in for this row, each label's probability."""
    origin: Origin = "data"
    pool_index: int | None = None
    """Its place in the pool, if an answer has taken it from there."""

    @property
    def own_labels(self) -> list[str]:
        """The row's labels, of which there may be none, one or several."""
        return self.labels if self.labels is not None else [self.label] if self.label else []

    def with_labels(self, labels: Iterable[str]) -> "Example":
        """Return a copy with these labels, for a multi-label task."""
        distinct = sorted(set(labels))
        return replace(self, label=f"[{', '.join(distinct)}]", labels=distinct)

    @cached_property
    def identity(self) -> bytes:
        """A digest of the texts that ignores letter case, spacing and Unicode form."""
        texts = [self.fields[name] for name in sorted(self.fields, key=str.casefold)]
        plain = (
            " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            for text in texts + self.candidates
        )
        return hashlib.blake2b("\n".join(plain).encode(), digest_size=16).digest()

    @property
    def key(self) -> str:
        """The text's id in a sheet. Its prefix stops a spreadsheet from reading it as a number."""
        return f"t-{self.identity.hex()[:16]}"

    @property
    def excerpt(self) -> str:
        """The start of each of the row's texts, on one line."""
        return " · ".join(x if len(x) <= 300 else x[:299] + "…" for x in self.fields.values() if x)

    @property
    def line(self) -> int:
        """The row's number in its file."""
        return int(self.id.partition(":")[2].partition(".")[0])

    def group(self, fields: Sequence[str]) -> tuple[str, ...]:
        """Return the values that this row shares with the others of its group."""
        return tuple(self.fields[name] for name in fields)

    def unlabeled(self) -> "Example":
        """Return a copy without any label."""
        return replace(self, label=None, answers=[], labels=None)
