"""The folder into which `pet fit` copies a finished run's results."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from pet.reporting.pool_labels import keep_edited
from pet.runtime.files import locked, read_json, require_writable_folder
from pet.runtime.observer import Observer
from pet.runtime.ownership import is_read_only, replacing, require_replaceable, written_digests

_CLASSIFIER, _POOL_LABELS = "classifier", "pool_labels.csv"
_REPORTS = ("metrics.json", "report.json", "report.html")


class ResultsFolder:
    """Replaces an earlier run's results all together, and never a file of the user's."""

    def __init__(self, path: Path, force: bool) -> None:
        self._path, self._force = path, force

    def require_replaceable(self, inputs: Sequence[Path]) -> None:
        """Raise a `PetError` if publishing would replace one of `inputs`, or the user's work."""
        require_writable_folder(self._path)
        require_replaceable(self._path / _CLASSIFIER, self._force, "classifier", inputs)
        for name in (_POOL_LABELS, *_REPORTS):
            require_replaceable(self._path / name, self._forced(name), inputs=inputs)

    def publish(self, results: Iterable[Path], observer: Observer) -> None:
        """Copy every result beside its place first, and only then move them all in."""
        sources = {path.name: path for path in results}
        # The lock makes two runs at once leave the files of one of them.
        with locked(self._path), ExitStack() as drafts:
            for name in _REPORTS:
                draft = replacing(self._path / name, self._forced(name))
                shutil.copyfile(sources[name], drafts.enter_context(draft))
            # Labels may have been typed in while the run trained.
            keep_edited(self._path / _POOL_LABELS, observer)
            draft = replacing(self._path / _POOL_LABELS, force=True)
            shutil.copyfile(sources[_POOL_LABELS], drafts.enter_context(draft))
            draft = replacing(self._path / _CLASSIFIER, self._force, "classifier")
            shutil.copytree(sources[_CLASSIFIER], drafts.enter_context(draft))

    def _forced(self, name: str) -> bool:
        """Return whether the file may be replaced even if its digest is not on record.

        There is no record of a result that was moved here, or that release 0.4.0 wrote.
        """
        path = self._path / name
        unrecorded = path.exists() and not written_digests(path) and not is_read_only(path)
        return self._force or (unrecorded and self._holds_a_result())

    def _holds_a_result(self) -> bool:
        """Return whether metrics.json is as the report beside it says that we wrote it."""
        try:
            report = read_json(self._path / "report.json")
            metrics = read_json(self._path / "metrics.json")
            return "trainings" in report and bool(report["metrics"] == metrics)
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            return False
