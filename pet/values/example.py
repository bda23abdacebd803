"""One row of data."""

import hashlib
import unicodedata
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Example:
    id: str
    """The file's role and the row's number in it, as in `test:17`."""
    fields: dict[str, str]
    label: str | None = None

    @cached_property
    def identity(self) -> bytes:
        """Equal for two rows whose texts differ only in case, spacing or Unicode form."""
        texts = (self.fields[name] for name in sorted(self.fields, key=str.casefold))
        plain = (" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts)
        return hashlib.blake2b("\n".join(plain).encode(), digest_size=16).digest()

    @property
    def line(self) -> int:
        return int(self.id.partition(":")[2])

    def unlabeled(self) -> "Example":
        return Example(self.id, self.fields)
