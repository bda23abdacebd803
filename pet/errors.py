"""The error for a user's mistake."""

from collections.abc import Iterable


class PetError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix."""


def listing(names: Iterable[str], most: int = 12) -> str:
    """Quote names for a message, leaving out all but the first few."""
    quoted = [repr(name if len(name) <= 60 else name[:60] + "…") for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
