"""Reading what was logged to MLflow, and starting `pet ui`."""

import os
import signal
import subprocess
from contextlib import contextmanager

from mlflow import MlflowClient
from pet.stages.tracking.store import tracking_uri

from support.pipeline import PET, closed_port

PARENT = "mlflow.parentRunId"


def logged():
    """A client, the runs of the results with the latest first, and the other runs by name."""
    client = MlflowClient(tracking_uri())
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    results = [run for run in runs if "task" in run.data.params]
    return client, results, {run.info.run_name: run for run in runs if run not in results}


def seconds(run):
    """The duration that MLflow shows for a run."""
    return (run.info.end_time - run.info.start_time) / 1000


def server_environment():
    """MLflow's server looks for a Docker daemon if `docker` is on PATH."""
    return os.environ | {"PATH": str(PET.parent), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


@contextmanager
def running_ui():
    """Run `pet ui` in the working folder, and yield its link. Ctrl-C must then end it quietly."""
    command, piped = [PET, "ui", f"--port={closed_port()}"], subprocess.PIPE
    ui = subprocess.Popen(command, stdout=piped, stderr=piped, text=True, env=server_environment())
    try:
        line = ui.stdout.readline()
        assert line.startswith("MLflow is at"), ui.stderr.read()
        yield line.split()[-1]
    finally:
        ui.send_signal(signal.SIGINT)
        _, errors = ui.communicate(timeout=60)
    assert ui.returncode == 0
    assert "Traceback" not in errors
