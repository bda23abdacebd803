#!/bin/sh
# Runs a stage for DVC, in the project's .venv if there is one, activated or not.
# `-m stages` imports from the working folder. Under `dvc exp run --temp` that is the snapshot
# which DVC hashed, whereas the installed `pet` command would run the live workspace's code.
python="${DVC_ROOT:-.}/.venv/bin/python"
[ -x "$python" ] || python=python3
exec "$python" -m stages "$@"
