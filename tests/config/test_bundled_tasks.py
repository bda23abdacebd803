"""The task files that come with the project. The rows are made up."""

import pytest
from support.toy import ROOT, Recorder

from pet.config.task import Task
from pet.data.dataset import load_dataset

STORY = "Ada met Bo Lin.\n@highlight\nAda left"

ANSWERS = [{"text": "Tea", "idx": 1, "label": 1}, {"text": "Ink", "idx": 2, "label": 0}]

PUBLISHED = {
    "copa": (
        {"premise": "I fell.", "choice1": "It was icy.", "choice2": "NASA called."}
        | {"question": "cause", "label": 1},
        {"first": "it was icy", "second": "NASA called", "event": "I fell", "link": "because"},
        ["it was icy", "NASA called"],
        ["choice2"],
    ),
    "wsc": (
        {"text": "The cup fell , and I broke it.", "label": True}
        | {"target": {"span2_index": 7, "span1_text": "The cup", "span2_text": "it"}},
        {"starred": "The cup fell , and I broke *it*.", "span2_text": "it"},
        ["The cup"],
        ["true"],
    ),
    "multirc": (
        {
            "passage": {
                "text": "Bo drank.",
                "questions": [{"question": "What?", "answers": ANSWERS}],
            }
        },
        {"passage": "Bo drank.", "question": "What?", "answer": "Tea"},
        [],
        ["true", "false"],
    ),
    "record": (
        {
            "passage": {
                "text": STORY,
                "entities": [{"start": a, "end": b} for a, b in ((0, 2), (8, 13), (27, 29))],
            },
            "qas": [{"query": "So @placeholder stayed.", "answers": [{"text": "Bo Lin"}]}],
        },
        {"story": "Ada met Bo Lin.\n- Ada left", "start": "So ", "end": " stayed."}
        | {"query": "So @placeholder stayed."},
        ["Ada", "Bo Lin"],
        ["2"],
    ),
    "tnews": ({"sentence": "今天比赛", "label": 103}, {"text": "今天比赛"}, [], ["体育"]),
}


@pytest.mark.parametrize("name", list(PUBLISHED))
def test_task_files_read_their_publishers_layout(name):
    record, fields, candidates, labels = PUBLISHED[name]
    source = ("rows", lambda layout: iter([(1, record)]))
    data = load_dataset(Task.load(ROOT / f"tasks/{name}.yaml"), Recorder(), {"labeled": source})
    assert (data.labeled[0].fields, data.labeled[0].candidates) == (fields, candidates)
    assert [row.label for row in data.labeled] == labels
    assert len({row.id for row in data.labeled}) == len(labels)


@pytest.mark.parametrize("path", sorted((ROOT / "tasks").iterdir()), ids=lambda path: path.stem)
def test_each_task_file_resolves_and_is_documented(path):
    task = Task.load(path)
    labels = task.labels or list(task.data.label_names.values()) or ["1", "2"]
    assert task.resolve(labels, "auto")
    assert path.stem == "demo" or f"`{path.stem}`" in (ROOT / "docs/datasets.md").read_text()
