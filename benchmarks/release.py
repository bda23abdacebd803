"""Another release of this package as a peer, run through `pet.fit` in its own environment."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def scores(python: Path, job: dict[str, Any]) -> dict[str, Any]:
    """Return the test scores that `pet.fit(**job)` gets under that interpreter."""
    command = [str(python), "-P", __file__]
    done = subprocess.run(
        command, input=json.dumps(job), text=True, stdout=subprocess.PIPE, check=True
    )
    return dict(json.loads(done.stdout))


if __name__ == "__main__":
    import pet

    metrics = pet.fit(**json.load(sys.stdin), settings={"split.monitor": 0}, verbose=False).metrics
    names = {"accuracy": "accuracy", "macro_f1": "macro_f1", "ece": "calibration_error"}
    print(json.dumps({ours: metrics[theirs] for ours, theirs in names.items()}))
