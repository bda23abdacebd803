"""Fingerprints of source code, so that a cache key covers the code that decides its entry."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from pet.runtime.hashing import fingerprint

_ROOT = Path(__file__).parents[2]
_LIBRARIES = ("numpy", "scikit-learn", "scipy", "tokenizers", "torch", "transformers")


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of the libraries that decide results, without a suffix like `+cpu`."""
    return {library: version(library).partition("+")[0] for library in _LIBRARIES}


def _own_files(module: str) -> Iterator[Path]:
    if module.partition(".")[0] == "pet":
        path = _ROOT.joinpath(*module.split("."))
        yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


@cache
def _read(path: Path) -> tuple[str, set[Path]]:
    """Return a digest of a file's syntax without its docstrings, and our files that it imports."""
    tree = ast.parse(path.read_bytes())
    modules: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [str(node.module), *(f"{node.module}.{x.name}" for x in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (isinstance(statement, ast.Expr) and type(statement.value) is ast.Constant)
            ]
    return fingerprint(ast.dump(tree)), {file for name in modules for file in _own_files(name)}


def source_files(path: Path) -> set[Path]:
    """Return a source file with every file of `pet` that it imports, directly or not."""
    found, pending = set(), {path}
    while pending:
        found |= pending
        pending = {imported for file in pending for imported in _read(file)[1]} - found
    return found


@cache
def fingerprint_code(module: str) -> str:
    """Return a digest of an imported module, of what it imports from `pet`, and of the libraries.

    Comments, docstrings and layout do not count. A module with no file, such as a notebook, gets
    a digest that holds for this process alone.
    """
    if not (name := getattr(sys.modules[module], "__file__", None)):
        return uuid4().hex
    digests = sorted(_read(path)[0] for path in source_files(Path(name)))
    return fingerprint(digests, library_versions())
