"""Which edits to the source change the fingerprints that key the cache."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.toy import ROOT, edit

from pet.members.kinds import KINDS
from pet.members.runner import Runner
from pet.members.supervised import Supervised
from pet.runtime import code

SOURCES = {
    "member.py": "import pet.direct\n\ndef fit():\n    from pet.parts import lazy\n",
    "direct.py": (
        '"""A module."""\nfrom pet.indirect import RATE\n\n'
        'class Loss:\n    """A class."""\n    weight = 1  # A comment.\n    """An attribute."""\n\n'
        '    def total(self):\n        """A method."""\n        return "sum"\n'
    ),
    "indirect.py": "import pet.member\n\nRATE = 1\n",
    "parts/__init__.py": "READY = 1\n",
    "parts/lazy.py": "STEPS = 1\n",
    "parts/unused.py": "WIDTH = 1\n",
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """Fingerprints `pet.member` of a made-up package, as a new process would."""
    for name, text in SOURCES.items():
        (tmp_path / "pet" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "pet" / name).write_text(text)
    monkeypatch.chdir(tmp_path / "pet")
    monkeypatch.setattr(code, "_ROOT", tmp_path)
    monkeypatch.setattr(code, "_read", code._read.__wrapped__)
    module = SimpleNamespace(__file__=str(tmp_path / "pet/member.py"))
    monkeypatch.setitem(sys.modules, "pet.member", module)
    return lambda: code.fingerprint_code.__wrapped__("pet.member")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        *(("direct.py", f"{x}.", "reworded.") for x in ("module", "class", "method", "attribute")),
        ("direct.py", "A comment", "Another comment"),
        ("indirect.py", "RATE = 1", '"""A new docstring."""\n\n\nRATE = (\n    1\n)'),
        ("parts/unused.py", "= 1", "= 2"),
    ],
)
def test_prose_layout_and_modules_that_are_not_imported_do_not_count(digest, name, old, new):
    before = digest()
    edit(name, old, new)
    assert digest() == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("member.py", "fit", "train"),
        ("direct.py", '"sum"', '"mean"'),
        ("indirect.py", "= 1", "= 2"),
        ("parts/lazy.py", "= 1", "= 2"),
        ("parts/__init__.py", "= 1", "= 2"),
    ],
)
def test_a_statement_in_the_module_or_in_any_that_it_imports_counts(digest, name, old, new):
    before = digest()
    edit(name, old, new)
    assert digest() != before


def test_a_library_s_version_counts(digest, monkeypatch):
    before, versions = digest(), code.library_versions()
    monkeypatch.setattr(code, "library_versions", lambda: versions | {"torch": "0"})
    assert digest() != before


@pytest.mark.parametrize("kind", [Runner, Supervised, *KINDS.values()])
def test_no_member_depends_on_the_merge_the_reports_or_the_steps(kind):
    files = code.source_files(Path(sys.modules[kind.__module__].__file__))
    folders = {path.relative_to(ROOT / "pet").parts[0] for path in files}
    assert {"members", "models"} <= folders
    assert not folders & {"ensemble", "reporting", "steps"}
