"""What the labelling server refuses, and how `pet label` starts."""

import errno
import socket
from pathlib import Path

import pytest
from pet.stages.labelling.server import application
from starlette.testclient import TestClient
from support.labelling import ANSWERS, refit, session_of
from support.runs import TASK_FILE
from support.toy import Recorder, toy_rows, write_rows

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.example import Example
from pet.labelling.background import Background


@pytest.fixture
def session(toy):
    return session_of()


@pytest.fixture
def client(session):
    app = application(Background(session, Recorder()), "toy", "dvc repro", "secret")
    return TestClient(app, "http://127.0.0.1:5070", headers={"X-Token": "secret"})


@pytest.fixture
def good(session):
    return {"id": session.corpus.pool[0], "labels": ["tool"]}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Token": ""}, 401),
        ({"X-Token": "secreT"}, 401),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Origin": "http://127.0.0.1:5071"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_stranger_can_neither_read_nor_write(client, good, headers, status):
    for path in ("/", "/api/state", "/api/search?q=cat"):
        assert client.get(path, headers=headers).status_code == status
    assert client.post("/api/answer", json=good, headers=headers).status_code == status
    assert not ANSWERS.exists()


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"id": "t-1"}, 400, "no text with the id 't-1'"),
        ({"labels": "tool"}, 422, "labels: Input should be a valid list"),
        ({"origin": "data"}, 422, "origin"),
        ({"task": "another"}, 409, "another task"),
        ({"labels": ["x" * 70_000]}, 413, "at most 64,000 bytes"),
    ],
)
def test_a_bad_request_gets_its_cause(client, good, change, status, cause):
    reply = client.post("/api/answer", json=good | change)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)
    assert not ANSWERS.exists()


def test_a_body_must_be_json_of_a_stated_length(client):
    json = {"Content-Type": "application/json"}
    assert client.post("/api/answer", content=b"{", headers=json).status_code == 422
    assert client.post("/api/answer", content=iter([b"{}"]), headers=json).status_code == 411


def test_a_full_disk_is_reported_and_the_answer_can_be_given_again(client, good, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        reply = client.post("/api/answer", json=good)
    assert (reply.status_code, "disk is full" in reply.text) == (503, True)
    assert client.get("/api/state").json()["answers"] == 0
    assert client.post("/api/answer", json=good).json()["answers"] == 1


def test_only_a_random_text_comes_without_a_suggestion(client, session):
    refit(session)
    card = client.get("/api/state").json()["card"]
    assert (card["reason"], card["likeliest"], card["suggested"]) == ("random", [], [])
    card = client.post("/api/answer", json={"id": card["id"], "labels": None, "origin": "random"})
    chances = [chance for _, chance in card.json()["card"]["likeliest"]]
    assert len(chances) == 3
    assert chances == sorted(chances, reverse=True)


def test_a_port_in_use_is_one_message(pet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "is in use" in pet("label", TASK_FILE, "--port", taken.getsockname()[1], status=2).err
        )


def test_a_project_starts_with_no_labels_and_trains_on_the_answers(pet, monkeypatch):
    monkeypatch.setattr("pet.stages.commands.init.track", lambda *_: None)
    rows = [{"text": row["text"]} for row in toy_rows(9)]
    write_rows(Path("a.jsonl"), rows)
    assert "pet label" in pet("init", "new", "--data", "a.jsonl").out
    monkeypatch.chdir("new")
    sheet = [
        {"text_id": Example("", row).key, "label": x}
        for row, x in zip(rows, "pqpqpqpqp", strict=True)
    ]
    write_rows(Path("sheet.jsonl"), sheet[:4])
    assert "dvc repro" in pet("review", "sheet.jsonl").out
    monkeypatch.setenv("DVC_STAGE", "prepare")  # The stage then refuses files that DVC would miss.
    assert "2 labels; 4 labelled, 5 unlabelled" in pet("prepare").err


def test_use_brings_a_task_s_answers_into_the_project(pet, session, monkeypatch):
    monkeypatch.setattr("pet.stages.project.originals.track", lambda *_: None)
    session.answer(session.corpus.pool[0], ["boat"], "random", None)
    TASK_FILE.rename("tasks/moved.yaml")
    ANSWERS.rename("data/toy/moved.answers.jsonl")
    Path("params.yaml").write_text("task: toy\n")
    pet("use", "moved")
    task = Task.load(Path("tasks/moved.yaml"))
    assert task.data.answers == Path("data/moved/moved.answers.jsonl")
    assert load_dataset(task, Recorder()).labels[-1] == "boat"
