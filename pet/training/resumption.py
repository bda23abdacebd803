"""The state of a long training, kept in the cache until that is finished."""

from time import monotonic
from typing import Any

import torch

from pet.runtime.cache import Cache
from pet.runtime.observer import Training

_SECONDS_BETWEEN = 60
_WORK_PER_SAVING = 20  # So that saving a large model takes at most a twentieth of the time.


class CachedResumption:
    """Training checkpoints in the cache, under the training's fingerprint."""

    def __init__(self, record: Training) -> None:
        self._cache, self._key = Cache(), record.fingerprint
        self._next = monotonic() + _SECONDS_BETWEEN

    def load(self) -> dict[str, Any] | None:
        """Return the stored state, or None if there is none."""
        path = self._cache.find("unfinished", self._key)
        return torch.load(path, "cpu", weights_only=True) if path else None

    def due(self) -> bool:
        """Tell whether it is time to store the state."""
        return monotonic() >= self._next

    def save(self, state: dict[str, Any]) -> None:
        """Store the state, in place of any earlier one."""
        start = monotonic()
        with self._cache.adding("unfinished", self._key) as draft, draft.open("wb") as file:
            torch.save(state, file)
        self._next = monotonic() + max(_SECONDS_BETWEEN, _WORK_PER_SAVING * (monotonic() - start))

    def discard(self) -> None:
        """Delete the checkpoint. Call this once the training's result is safely stored."""
        self._cache.remove("unfinished", self._key)
