"""One row of data."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property


@dataclass(frozen=True)
class Example:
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
    """Whether its label comes from a sheet of `pet suggest`."""

    @property
    def own_labels(self) -> list[str]:
        return self.labels if self.labels is not None else [self.label] if self.label else []

    def with_labels(self, labels: Iterable[str]) -> "Example":
        distinct = sorted(set(labels))
        return replace(self, label=f"[{', '.join(distinct)}]", labels=distinct)

    @cached_property
    def identity(self) -> bytes:
        """Equal for two rows whose texts differ only in case, spacing or Unicode form."""
        texts = [self.fields[name] for name in sorted(self.fields, key=str.casefold)]
        plain = (
            " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            for text in texts + self.candidates
        )
        return hashlib.blake2b("\n".join(plain).encode(), digest_size=16).digest()

    @property
    def key(self) -> str:
        """Names the text in a spreadsheet, which would take bare digits for a number."""
        return f"t-{self.identity.hex()[:16]}"

    @property
    def excerpt(self) -> str:
        return " · ".join(x if len(x) <= 300 else x[:299] + "…" for x in self.fields.values() if x)

    @property
    def line(self) -> int:
        return int(self.id.partition(":")[2].partition(".")[0])

    def group(self, fields: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.fields[name] for name in fields)

    def unlabeled(self) -> "Example":
        return replace(self, label=None, answers=[], labels=None)
