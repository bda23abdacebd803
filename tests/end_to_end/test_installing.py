"""What `make` installs, and what the package declares."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, version

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.toy import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PIP = """\
echo "$*" >> pip.log
case "$*" in
  *--no-index*) [ "$CPU_BUILD" = disk ] ;;
  *--index-url*) [ "$CPU_BUILD" = index ] ;;
esac
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("system", "gpu", "cpu_build", "options", "tried"),
    [
        ("Linux", None, "disk", [], ["--no-index"]),
        ("Linux", None, "index", [], ["--no-index", "--index-url"]),
        ("Linux", None, "nowhere", [], ["--no-index", "--index-url"]),
        ("Linux", "exit 9", "index", [], ["--no-index", "--index-url"]),
        ("Linux", "echo GPU 0", "index", [], []),
        ("Linux", None, "index", ["TORCH=default"], []),
        ("Darwin", None, "index", [], []),
    ],
)
def test_make_takes_the_cpu_build_of_torch_without_a_gpu(
    tmp_path, system, gpu, cpu_build, options, tried
):
    for name in ("Makefile", "requirements.txt", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    tools = tmp_path / "tools"
    script(tools / "uname", f"echo {system}")
    script(tmp_path / ".venv/bin/python", "")
    script(tmp_path / ".venv/bin/pip", PIP)
    if gpu:
        script(tools / "nvidia-smi", gpu)
    for tool in ("make", "cat", "grep", "touch", "true"):
        (tools / tool).symlink_to(shutil.which(tool))
    variables = {"PATH": str(tools), "CPU_BUILD": cpu_build}
    subprocess.run(["make", ".venv/.installed", *options], cwd=tmp_path, env=variables, check=True)

    *torch, pinned, _ = (tmp_path / "pip.log").read_text().splitlines()
    assert [re.search("--no-index|--index-url", call)[0] for call in torch] == tried
    assert all(re.search(r"--no-deps torch==[\d.]+\+cpu$", call) for call in torch)
    assert all("--retries 0 --timeout" in call for call in torch[1:])
    assert pinned.endswith("-r requirements.txt")
    assert "--quiet" not in " ".join([*torch, pinned])
    assert (tmp_path / ".venv/.installed").exists()


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def test_every_imported_library_is_declared():
    declared = names([*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["ray"]])
    providers = packages_distributions()
    for path in [*(ROOT / "pet").rglob("*.py"), *(ROOT / "stages").rglob("*.py")]:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        modules = [x.module for x in nodes if isinstance(x, ast.ImportFrom) and not x.level]
        modules += [alias.name for x in nodes if isinstance(x, ast.Import) for alias in x.names]
        for library in {x.partition(".")[0] for x in modules} - {*sys.stdlib_module_names, "pet"}:
            assert names(providers[library]) & declared, f"{path} imports {library}"


def test_requirements_pin_what_is_declared():
    lines = (ROOT / "requirements.txt").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    extras = PROJECT["optional-dependencies"]
    for wanted in map(Requirement, [*PROJECT["dependencies"], *extras["dev"], *extras["ray"]]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def test_the_version(pet):
    assert pet("--version").out == f"pet-fewshot {version('pet-fewshot')}\n"


def test_a_command_that_imported_the_models_ends_without_a_report_of_leaks():
    code = "import torch._dynamo; from pet.stages.cli import script; script()"
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
