"""A change reruns the stages that it affects, and no others."""

import json
import re
import shutil
from collections import defaultdict
from contextlib import chdir
from functools import lru_cache
from pathlib import Path

import pytest
from dvc.dependency import param
from dvc.repo import Repo
from pydantic import BaseModel
from support.pipeline import declared_stages, run_step, step_module
from support.toy import (
    EVERY_STAGE,
    PLAIN_PET,
    ROOT,
    TASK,
    Recorder,
    change_weights,
    contents,
    edit,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
    write_toy_task,
)

from pet.api import fit_task
from pet.config.documents import read_yaml
from pet.config.params import Params, assign, flatten
from pet.config.task import DataFiles, PatternEntry, Task
from pet.example import Example
from pet.runtime.code import source_files
from pet.steps.report import load_result
from pet.steps.workspace import Workspace


class Spy:
    """Stands in for the parameters, and lists the keys that are read."""

    def __init__(self, values, read, prefix=""):
        self._values, self._read, self._prefix = values, read, prefix

    def __getattr__(self, name):
        value = getattr(self._values, name)
        if isinstance(value, BaseModel):
            return Spy(value, self._read, f"{self._prefix}{name}.")
        keys = flatten(self._values.model_dump()) if callable(value) else [name]
        self._read.update(self._prefix + key for key in keys)
        return value


def run_alone(root, params, keys, pieces):
    """Each step in a folder that holds its declared inputs and nothing else."""
    for name, _, paths in declared_stages():
        alone, kind = root / "alone" / name, name.partition("@")[0]
        for path in paths["deps"]:
            if path.startswith(("outputs", "metrics")):
                (alone / path).parent.mkdir(parents=True, exist_ok=True)
                (alone / path).symlink_to(root / path)

        def noting(path, *arguments, read=Path.read_text, kind=kind, **options):
            pieces[kind].add("/".join(path.parts[-2:]))
            return read(path, *arguments, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "read_text", noting)
            run_step(name, Workspace(alone), Spy(params, keys[kind]))
        for path in paths["outs"] + ["metrics.json"] * (name == "evaluate"):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (alone / path).rename(root / path)


@pytest.fixture(scope="module")
def reads(tmp_path_factory, tiny_model):
    """The settings and the prepared files that each stage reads, in runs that use every method.

    An optional input that a stage failed to declare would go unread, so results are compared too.
    """
    keys, pieces = defaultdict(set), defaultdict(set)
    general = TASK.partition("patterns:")[0].replace("  test: data/toy/test.jsonl\n", "")
    coded = 'verbalizer: {fruit: ":", animal: ".", tool: "]"}'
    alone = {"split.labeled": 0, "ipet.start": 9, "train.alpha": 1, "patterns": ["first"]}
    for task, changes in (
        (TASK, {"distill.repetitions": 2, "split.unlabeled": 0}),
        (TASK + coded, {"distill.model": "none", "ipet.generations": 0}),
        (general, {}),
        (TASK, alone | {"embedding.model": tiny_model}),
    ):
        params = Params.from_preset("quick", toy_settings(tiny_model) | EVERY_STAGE | changes)
        with chdir(root := tmp_path_factory.mktemp("reads")):
            write_toy_task(root)
            Path("tasks/toy.yaml").write_text(task)
            run_alone(root, params, keys, pieces)
            together = Recorder()
            fit_task(Task.load(Path("tasks/toy.yaml")), params, Path("together"), together)
        staged = load_result(Workspace(root))
        assert staged.metrics == together.result.metrics
        assert [each.fingerprint for each in staged.trainings] == [
            each.fingerprint for each in together.result.trainings
        ]
    lone = {"patterns": "none", "embedding.words": 0}  # Only then does it matter who may teach.
    params = Params.from_preset("quick", toy_settings(tiny_model) | lone)
    run_step("schedule", Workspace(root), Spy(params, keys["schedule"]))
    for name in ("zero_shot", "supervised"):  # These files only make a new model rerun the stage.
        pieces[name].add(f"schedule/{name}.json")
    keys["prepare"].add("task")  # Its command reads that, to find the task file.
    return keys, pieces


def test_dvc_reruns_for_each_setting_the_stages_that_read_it(reads, tmp_path, monkeypatch):
    for name in ("dvc.yaml", "params.yaml"):
        (tmp_path / name).write_text((ROOT / name).read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    stages = Repo.init(no_scm=True).index.stages
    # DVC would parse the file anew for each stage, and YAML takes a hundred times as long.
    parse = lru_cache(json.loads)
    monkeypatch.setattr(param, "load_path", lambda path, *_, **__: parse(Path(path).read_text()))
    base = json.dumps(read_yaml(ROOT / "params.yaml"))

    def watched(changes):
        assign(values := json.loads(base), changes)
        Path("params.yaml").write_text(json.dumps(values))
        return {x.name: [each.get_hash().value for each in x.params] for x in stages}

    before, wrong = watched({}), {}
    for key in flatten(Params.from_preset("quick").model_dump()):
        rerun = {name for name, seen in watched({key: "changed"}).items() if seen != before[name]}
        readers = {name for name in before if key in reads[0][name.partition("@")[0]]}
        if key.startswith("ray."):  # Where a stage runs changes none of its outputs.
            readers = set()
        if rerun != readers:
            wrong[key] = {"needless": rerun - readers, "missed": readers - rerun}
    assert wrong == {}


def test_a_stage_reads_each_piece_that_it_depends_on(reads):
    needless = {}
    for name, _, paths in declared_stages():
        pieces = (re.fullmatch(r"outputs/(\w+/\w+\.json)", path) for path in paths["deps"])
        declared = {piece[1] for piece in pieces if piece}
        needless[name] = declared - reads[1][name.partition("@")[0]]
    assert not any(needless.values()), str(needless)


def watchers(source):
    """The stages that DVC reruns after an edit to this file."""
    return {
        name
        for name, _, paths in declared_stages()
        if any(source.is_relative_to(ROOT / path) for path in paths["deps"])
    }


def test_a_stage_depends_on_all_the_code_that_its_step_imports():
    stages = [name for name, _, _ in declared_stages()]
    needed = {name: source_files(Path(step_module(name).__file__)) for name in stages}
    for source in set().union(*needed.values()):
        assert {name for name in stages if source in needed[name]} <= watchers(source), source
    assert watchers(ROOT / "requirements.txt") == set(stages)


def test_an_edit_to_the_report_or_the_evaluation_reruns_no_other_stage():
    sources = [*ROOT.glob("pet/reporting/*.py"), *ROOT.glob("pet/estimation/*.py")]
    for source in [*sources, *(ROOT / f"pet/steps/{x}.py" for x in ("evaluate", "report"))]:
        if source.name != "card.py":  # The card is saved as a part of the classifier.
            assert watchers(source) <= {"evaluate", "report"}, source


def readers(before, after):
    """The stages that depend on a file of the schedule that has changed."""
    files = {f"outputs/schedule/{path}" for path in before if before[path] != after[path]}
    return {name for name, _, paths in declared_stages() if files & set(paths["deps"])}


def scheduled(settings):
    params, workspace = Params.from_preset("quick", settings), Workspace(Path())
    run_step("prepare", workspace, params)
    run_step("schedule", workspace, params)
    return contents(workspace.schedule)


MEMBERS = {"choose", "train", *(f"ipet@{number}" for number in range(1, 6)), "merge"}
USERS = {
    "model": MEMBERS | {"zero_shot"},
    "embedding.model": MEMBERS | {"supervised"},
    "distill.model": {"distill"},
}


@pytest.mark.parametrize("key", USERS)
def test_new_weights_in_a_folder_rerun_the_stages_that_use_them(toy, tiny_model, key):
    settings = dict.fromkeys(USERS, tiny_model) | {key: shutil.copytree(tiny_model, "own")}
    before = scheduled(settings)
    change_weights("own")
    assert readers(before, scheduled(settings)) == USERS[key]


@pytest.mark.parametrize(("pin", "rerun"), [("", USERS["model"]), ("@" + "a" * 40, set())])
def test_a_new_revision_on_the_hub_reruns_them_unless_it_is_pinned(
    toy, tiny_model, monkeypatch, pin, rerun
):
    def download(commit):
        shutil.copytree(tiny_model, f"hub/models--ann--tiny/snapshots/{commit}")
        (main := Path("hub/models--ann--tiny/refs/main")).parent.mkdir(exist_ok=True)
        main.write_text(commit)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(toy / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    settings = dict.fromkeys(USERS, tiny_model) | {"model": f"ann/tiny{pin}"}
    download("a" * 40)
    before = scheduled(settings)
    download("b" * 40)
    assert readers(before, scheduled(settings)) == rerun


def test_one_more_generation_reruns_none_before_it(toy, tiny_model):
    before = scheduled(settings := toy_settings(tiny_model))
    assert readers(before, scheduled(settings | {"ipet.generations": 2})) == {"ipet@2"}


def test_an_edited_pattern_retrains_only_its_own_member(fit):
    fit(PLAIN_PET)
    edit("tasks/toy.yaml", "{mask} : {text}", "very {mask} : {text}")
    assert fit(PLAIN_PET).trained == ["generation 0, first-0", "student"]


def prepared(task):
    Path("tasks/toy.yaml").write_text(json.dumps(task))
    params = Params.from_preset("quick", {"split.monitor": 5})
    run_step("prepare", workspace := Workspace(Path()), params)
    return {path.stem: path.read_bytes() for path in workspace.prepared.iterdir()}


def changed(before, after):
    return " ".join(sorted(name for name in before if before[name] != after[name]))


@pytest.fixture
def task(toy):
    for path in Path("data/toy").iterdir():
        rows = [
            row
            | {
                "other": "tool",
                "lang": "de",
                "kind": str(number // 2),
                "in": [{"text": f"a {row['text']}"}],
                "choices": ["fruit", "animal", "tool"],
            }
            for number, row in enumerate(read_rows(path))
        ]
        write_rows(path, rows)
        write_rows(path.with_stem(f"{path.stem}2"), rows[:-1])
    text = read_rows("data/toy/pool.jsonl")[0]["text"]
    checked = {"label": "tool", "text_id": Example("", {"text": text}).key}
    write_rows(Path("data/toy/sheet.jsonl"), [checked])
    found = read_yaml(Path("tasks/toy.yaml"))
    found["patterns"] = {name: {"template": each} for name, each in found["patterns"].items()}
    return found


ROWS = "columns labeled layout monitor pool test"
TASK_KEYS = {
    "data.labeled": ("data/toy/labeled2.jsonl", "labeled sources"),
    "data.unlabeled": ("data/toy/pool2.jsonl", "columns pool sources"),
    "data.test": ("data/toy/test2.jsonl", "sources test"),
    "data.reviewed": ("data/toy/sheet.jsonl", "columns labeled pool sources"),
    "data.answers": ("data/toy/none.jsonl", ""),  # No answer yet; tests/labelling has some.
    "data.label_column": ("other", "columns labeled test"),
    "data.multi_label": (True, "labeled layout test"),
    "data.missing": ("axe", ""),  # No row has it; test_labels.py has rows that do.
    "data.encoding": ("latin-1", ""),  # The files are ASCII.
    "data.sheet": ("March", ""),  # Only a workbook has sheets.
    "data.text_columns": (["kind"], ""),  # Only general patterns read it.
    "data.columns": (["text", "label"], ""),  # Only a file without a header needs it.
    "data.label_names": ({"fruit": "tool"}, "labeled test"),
    "data.language_column": ("other", ROWS),
    "data.sampling": ("chosen", "layout"),
    "data.weak_labels": ("other", "labeled monitor pool test"),
    "data.rows": ("in", ROWS),
    "data.derive": ({"text": {"from": "kind"}}, ROWS),
    "data.group_by": (["kind"], "columns labeled layout monitor pool scoring test"),
    "labels": (["tool", "fruit", "animal"], "descriptions labeled layout patterns question"),
    "question": ("What is it?", "question"),
    "shares": ({"tool": 0.5, "fruit": 0.25}, "layout"),
    "verbalizer": ({"tool": "axe"}, "descriptions patterns"),
    "descriptions": ({"tool": "It cuts."}, "descriptions question"),
    "languages": ({"de": {"tool": "axe"}}, "patterns"),
    "candidates": (
        "choices",
        "columns descriptions labeled layout monitor patterns pool question test",
    ),
    "metrics": (["f1.tool"], "scoring"),
    "patterns.first.template": ("very {mask} : {text}", "patterns"),
    "patterns.first.verbalizer": ({"tool": "axe"}, "patterns"),
    "patterns.first.languages": ({"de": {"tool": "axe"}}, "patterns"),
    "patterns.first.decoding": ("max_first", "patterns"),
    "patterns.first.model": ("another", "patterns"),
    "patterns.first.optional": (True, "patterns"),
}
GERMAN = {"data.language_column": "lang", "languages": {"de": {"tool": "saw"}}}
NEEDS = {"languages": GERMAN, "language_column": GERMAN, "candidates": {"labels": None}}


def test_every_key_of_a_task_is_listed():
    sections = {"": Task, "data.": DataFiles, "patterns.first.": PatternEntry}
    keys = {prefix + name for prefix, model in sections.items() for name in model.model_fields}
    assert keys - {"data", "patterns"} == set(TASK_KEYS)


@pytest.mark.parametrize("key", TASK_KEYS)
def test_a_key_of_a_task_changes_only_its_prepared_files(task, key):
    """DVC reruns `prepare` for any edit, and then the stages that read a file that changed."""
    assign(task, NEEDS.get(key.rpartition(".")[2], {}))
    task, (value, expected) = {k: v for k, v in task.items() if v}, TASK_KEYS[key]
    before = prepared(task)
    assign(task, {key: value})
    assert changed(before, prepared(task)) == expected


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("labeled", {"label": "fruit"}, "labeled sources"),
        ("labeled", {"kind": "unread"}, "sources"),
        ("pool", {"text": toy_rows(300)[-1]["text"]}, "pool sources"),
        ("pool", {"kind": "unread"}, "columns sources"),
        ("test", {"label": "fruit"}, "sources test"),
        ("sheet", {"label": "fruit"}, "labeled sources"),
    ],
)
def test_a_data_file_changes_only_its_prepared_files(task, name, cell, expected):
    task["data"]["reviewed"] = "data/toy/sheet.jsonl"
    before, path = prepared(task), Path(f"data/toy/{name}.jsonl")
    *rest, last = read_rows(path)
    write_rows(path, [*rest, last | cell])
    assert changed(before, prepared(task)) == expected
