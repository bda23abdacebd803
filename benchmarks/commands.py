"""Timing whole commands, in a scratch copy of this repository with an empty cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, sleep

import psutil

_ROOT, _SCRIPTS = Path(__file__).parents[1], Path(sys.executable).parent
_COPIED = ("dvc.yaml", "params.yaml", "requirements.txt", ".dvcignore", ".gitignore", ".dvc/config")


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_mib: float
    """Of its largest process. Sampled five times a second."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory_mib:.0f} MiB"


@contextmanager
def project() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("pet", "stages", "presets"):
            shutil.copytree(_ROOT / name, name, symlinks=True)
        for name in (".dvc", "tasks"):
            Path(name).mkdir()
        for name in _COPIED:
            shutil.copy(_ROOT / name, name)
        Path(".venv").symlink_to(sys.prefix)
        subprocess.run(["git", "init", "-q"], check=True)
        yield


def options(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def forget() -> None:
    shutil.rmtree(".pet-cache", ignore_errors=True)


def _largest(group: int) -> int:
    """A stage's fork is no descendant of DVC, but stays in its process group."""
    sizes = [0]
    for pid in psutil.pids():
        try:
            sizes += [psutil.Process(pid).memory_info().rss] if os.getpgid(pid) == group else []
        except (OSError, psutil.Error):
            continue
    return max(sizes)


def timed(program: str, *arguments: str) -> Cost:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PET_", "MLFLOW_TRA"))}
    with tempfile.TemporaryFile("w+") as printed:
        start, peak, polls = perf_counter(), 0, 0
        process = subprocess.Popen(
            [_SCRIPTS / program, *arguments],
            stdout=printed,
            stderr=printed,
            env=variables,
            process_group=0,
        )
        try:
            while process.poll() is None:
                peak = max(peak, _largest(process.pid)) if polls % 10 == 0 else peak
                polls += 1
                sleep(0.02)
        finally:
            process.terminate()
        taken = perf_counter() - start
        if process.returncode:
            printed.seek(0)
            sys.exit(f"{program} {' '.join(arguments)} failed:\n{printed.read()[-3000:]}")
    return Cost(taken, peak / 2**20)
