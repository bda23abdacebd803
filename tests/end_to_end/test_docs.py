"""A newcomer's path: the documented commands, from a wheel installed outside the checkout."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import venv
from pathlib import Path

import pytest
import transformers
from ruamel.yaml import YAML
from support.toy import ROOT, tiny_config

from pet import Classifier
from pet.config.params import assign


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new environment with our wheel, borrowing only the dependencies from this one.

    Its default preset is pointed at a tiny model, so that the commands run as they are written.
    """
    root = tmp_path_factory.mktemp("newcomer")
    for name in ("pet", "stages", "presets"):
        shutil.copytree(ROOT / name, root / "source" / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", "dvc.yaml"):
        shutil.copy(ROOT / name, root / "source")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", root, root / "source"], check=True)
    venv.create(root / "env", symlinks=True)
    scripts, [site] = root / "env/bin", root.glob("env/lib/*/site-packages")
    install = ["--python", scripts / "python", "install", "--no-deps", *root.glob("*.whl")]
    subprocess.run([*pip, *install], check=True)
    (site / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    for tool in ("dvc", "mlflow", "uvicorn"):
        (scripts / tool).write_text(f'#!/bin/sh\nexec "{scripts}/python" -m {tool} "$@"\n')
        (scripts / tool).chmod(0o755)

    tokenizer = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    config = tiny_config(vocab_size=len(tokenizer))
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(root / "tiny")
    tokenizer.save_pretrained(root / "tiny")
    preset, yaml = site / "pet/presets/quick.yaml", YAML()
    values = {}
    assign(values, {"model": str(root / "tiny"), "ipet.generations": 1})
    assign(values, {"embedding.model": str(root / "tiny")})
    assign(values, {"train.steps": 2, "distill.steps": 2, "split.unlabeled": 60})
    assign(values, {"zero_shot.enabled": False, "supervised.enabled": False})
    yaml.dump(values, preset)

    shutil.copytree(ROOT / "data/demo", root / "work/data/demo")
    # Only these tools are on PATH: MLflow looks for a Docker daemon if it finds `docker`.
    for tool in ("sh", "bash", "cat", "git", "echo", "uname"):
        (scripts / tool).symlink_to(shutil.which(tool))
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PET_", "MLFLOW_"))}
    return (
        root / "work",
        variables | {"PATH": str(scripts), "MLFLOW_DISABLE_TELEMETRY": "true"},
        site,
    )


def shell(script, folder, variables):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def serve(command, request, folder, variables):
    """Run the documented server on a free port, and send it the body of the documented request."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    *_, body, address = shlex.split(request.replace("\\\n", "").replace("5001", port))
    assert address.startswith("http://127.0.0.1:")
    arguments = ["bash", "-c", command.replace("5001", port)]
    with subprocess.Popen(arguments, cwd=folder, env=variables, start_new_session=True) as server:
        try:
            call = urllib.request.Request(
                address, body.encode(), {"Content-Type": "application/json"}
            )
            for _ in range(240):
                assert server.poll() is None
                try:
                    with urllib.request.urlopen(call) as answer:
                        return json.load(answer)
                except urllib.error.URLError:
                    time.sleep(0.5)
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    pytest.fail("the server never answered")


def test_the_tutorial(environment):
    work, variables, site = environment
    *steps, command, request = blocks("docs/tutorial.md", "bash")
    printed = shell("".join(steps), work, variables)
    project = work / "tickets"
    assert "as estimated from" in printed
    assert json.loads((project / "metrics.json").read_text())["rows"]["test"] == 150
    assert (project / "onnx/model.int8.onnx").exists()
    assert not (project / "pet").exists()

    [served] = serve(command, request, project, variables)["predictions"]
    classifier, texts = Classifier.load(project / "outputs/classifier"), ["I was charged twice"]
    billing = classifier.predict_proba(texts)[0, classifier.labels.index("billing")]
    assert [served["label"]] == classifier.predict(texts)
    assert served["probability_billing"] == pytest.approx(billing)

    def pending():
        # By its full path, with the environment not activated.
        dvc = f"PATH={os.environ['PATH']} {variables['PATH']}/dvc repro prepare"
        return re.findall(r"Running stage '(.+)'", shell(dvc, project, variables))

    assert pending() == ["version"]
    source = site / "pet/data/splits.py"
    installed = source.read_text()
    source.write_text(installed + "# An upgrade.\n")
    assert pending() == ["version", "prepare"]
    source.write_text(installed)


def test_the_readme(environment):
    work, variables, _ = environment
    [own_data] = [block for block in blocks("README.md", "bash") if "pet init" in block]
    commands = [line for line in own_data.splitlines() if not line.startswith("pip install")]
    # The tutorial starts with the same run. If it has been through, its caches spare the training.
    (work / "config").write_text(f"[cache]\n    dir = {work}/tickets/.dvc/cache\n")
    if (work / "tickets").exists():
        caches = {"DVC_GLOBAL_CONFIG_DIR": str(work), "PET_CACHE_DIR": f"{work}/tickets/.pet-cache"}
        variables = variables | caches
    shell("\n".join(commands), work, variables)
    assert len((work / "my-project/labelled.csv").read_text().splitlines()) == 1 + 520
    # One process imports torch for both pages, and each page has its own names.
    pages = ["\n".join(blocks(page, "python")) for page in ("README.md", "docs/python.md")]
    for name, code in zip(("readme", "manual"), pages, strict=True):
        Path(work / f"{name}.py").write_text(code)
    shell("python -c 'import readme, manual'", work, variables)
    assert (work / "my-classifier/model.safetensors").exists()
