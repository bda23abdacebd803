"""Where a pretrained model's files come from: a local folder, or one commit on the hub.

This module imports neither torch nor transformers, so a stage can ask for a revision quickly.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError

from pet.errors import PetError
from pet.runtime.hashing import fingerprint, sha256

# The hub's HTTP client fails to connect if a timeout, in milliseconds, overflows 32 bits. People
# set such a one to mean none.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 2**31 // 1000)


@lru_cache(256)
def _cached_digest(path: Path, *status: int) -> str:
    return sha256(path)


def _digest(path: Path) -> str:
    """Return a file's SHA-256. It is read again only if its status has changed."""
    status = path.stat()
    return _cached_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)


def _causes(error: BaseException | None) -> list[BaseException]:
    """Return the error and all that led to it, as each library wraps the last one's errors."""
    return [error, *_causes(error.__cause__ or error.__context__)] if error else []


def _http_status(error: Exception) -> int | None:
    answers = (each for each in _causes(error) if isinstance(each, errors.HfHubHTTPError))
    return next((each.response.status_code for each in answers), None)


@dataclass(frozen=True)
class ModelSource:
    """A model as the user named it: a folder, a hub name, or `name@revision`."""

    name: str
    setting: str = "model"
    """The setting in which the user gave this name, for messages."""

    @property
    def is_local(self) -> bool:
        """Whether the name is that of a folder."""
        return Path(self.name).is_dir()

    @property
    def location(self) -> str:
        """The folder, or the hub name without its revision."""
        return self.name if self.is_local else self.name.partition("@")[0]

    @property
    def public_name(self) -> str:
        """The name, without the path that leads to a local folder."""
        return Path(self.name).resolve().name if self.is_local else self.name

    def revision(self) -> str:
        """Return the hub's commit, or a digest of a local folder's files.

        A model that was downloaded stays at its commit, and the hub is not asked again.
        """
        if self.is_local:
            # The modules of a sentence encoder lie in numbered subfolders.
            folder = Path(self.name).absolute()
            paths = [*folder.glob("[!.]*"), *folder.glob("[0-9]*/[!.]*")]
            files = filter(Path.is_file, sorted(paths))
            return fingerprint({str(path.relative_to(folder)): _digest(path) for path in files})
        with self.loading():
            if not isinstance(config := self._cached("config.json"), str):
                config = hf_hub_download(self.location, "config.json", revision=self._pinned)
        return Path(config).parent.name

    @property
    def _pinned(self) -> str | None:
        return self.name.partition("@")[2] or None

    def _cached(self, name: str) -> object:
        return try_to_load_from_cache(self.location, name, revision=self._pinned)

    def is_downloaded(self) -> bool:
        """Tell whether a hub model's weights and tokenizer can be loaded with no request."""
        needed = ("model.safetensors", "tokenizer_config.json", "tokenizer.json")
        # The hub's cache also knows which files a model does not have.
        weights, *others = map(self._cached, needed)
        return isinstance(weights, str) and None not in others

    def file(self, name: str) -> Path | None:
        """Return one of the model's files, downloading it if need be, or None if it has none."""
        if self.is_local:
            return path if (path := Path(self.name, name)).is_file() else None
        if (found := self._cached(name)) is None:
            with self.loading():
                try:
                    found = hf_hub_download(self.location, name, revision=self.revision())
                except OSError as error:
                    if _http_status(error) != HTTPStatus.NOT_FOUND:
                        raise
                    self._note_absent(name)
        return Path(found) if isinstance(found, str) else None

    def _note_absent(self, name: str) -> None:
        """Mark the file as the hub's cache does. A mirror's answer leaves no such mark."""
        snapshot = Path(str(self._cached("config.json"))).parent
        mark = snapshot.parents[1] / ".no_exist" / snapshot.name / name
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Turn a failure to fetch or read the model's files into its cause and its cure."""
        try:
            yield
        except (OSError, ValueError, SafetensorError) as error:
            cause = self._explain(error)
            raise PetError(f"Cannot load {self.setting} {self.name!r}: {cause}") from None

    def _explain(self, error: Exception) -> str:
        kinds = set(map(type, _causes(error)))
        detail = str(error).strip().partition("\n")[0].rstrip(".")
        if self.is_local:
            return f"{detail}. Its folder is incomplete or damaged, so copy it again whole."
        if errors.GatedRepoError in kinds:
            return (
                f"the model is gated. Accept its terms at huggingface.co/{self.location}, and "
                "then run `hf auth login`."
            )
        if errors.RevisionNotFoundError in kinds:
            return "the model has no such revision. After the @, give a branch, a tag or a commit."
        invalid = errors.HFValidationError in kinds
        if not invalid and isinstance(self._cached("config.json"), str):
            return (
                f"its download is incomplete or damaged ({detail}). With a connection, run "
                f"`hf download {self.location} --force-download`."
            )
        if invalid or _http_status(error) in (401, 403, 404):
            return (
                "there is no such folder, and no such model on huggingface.co. Check the "
                "spelling, or run `hf auth login` if the model is private."
            )
        return f"{detail}. It is not downloaded yet, so check the connection."
