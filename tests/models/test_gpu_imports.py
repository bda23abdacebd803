"""The GPU's tests and benchmark must run on a machine with only torch and transformers."""

import subprocess
import sys

from support.toy import ROOT

SCRIPT = """
import runpy, sys

sys.modules.update(dict.fromkeys(["pydantic", "sklearn", "scipy", "ruamel", "mlflow", "dvc"]))
runpy.run_module("benchmarks.gpu")
runpy.run_path("tests/models/test_gpu.py")
"""


def test_the_gpu_checks_import_without_the_other_dependencies():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
