"""Sessions of `pet label` on the toy task, in this process or behind a real server."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from pet.stages.labelling.opening import open_session

from pet.config.params import Params
from pet.labelling.advice import Fit
from pet.labelling.features import Reading
from support.runs import TASK_FILE, flags
from support.toy import Recorder, toy_rows

ANSWERS = Path("data/toy/toy.answers.jsonl")
TRUTH = {row["text"]: row["label"] for row in toy_rows(240)}
WORDS_ALONE = {"embedding.model": "none", "model": "unused", "distill.model": "same"}


def without_labels():
    TASK_FILE.write_text("data:\n  unlabeled: data/toy/pool.jsonl\n")


def session_of(settings=None):
    params = Params.from_preset("quick", WORDS_ALONE | (settings or {}))
    return open_session(TASK_FILE, params, Recorder())


def refit(session):
    """Do once what the background does, with the common words alone."""
    corpus, now = session.corpus, session.labelled()
    words = next(Reading(*corpus.to_read(now), corpus.params, Recorder()).quick())
    fit = Fit(corpus, now, [words])
    session.advice = fit.advice(8)
    return fit


def answer_truly(session, count):
    for _ in range(count):
        question = session.question()
        label = TRUTH[session.corpus.rows[question.key].fields["text"]]
        session.answer(question.key, [label], question.origin, None)


@contextmanager
def serving(port=0):
    """Run `pet label`, and yield its process and its link."""
    options = [TASK_FILE, f"--port={port}", "--no-browser", *flags(WORDS_ALONE)]
    command = [sys.executable, "-m", "pet.stages", "label", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()
