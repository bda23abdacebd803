"""One row of data."""

import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    """The file's role and the row's line in it, as in `test:17`."""
    fields: dict[str, str]
    label: str | None = None

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal for two rows whose texts differ only in case, spacing or Unicode form."""
        return tuple(
            " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            for text in self.fields.values()
        )

    @property
    def line(self) -> int:
        return int(self.id.partition(":")[2])

    def unlabeled(self) -> "Example":
        return Example(self.id, self.fields)
