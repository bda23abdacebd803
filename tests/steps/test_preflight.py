"""What cannot work is refused before any training."""

import shutil
from pathlib import Path

import pytest
import transformers
from support.runs import (
    NO_PATTERNS,
    NO_STUDENT,
    ONE_PATTERN,
    POOL,
    PRETRAIN,
    TASK_FILE,
    add_pattern,
    flags,
)
from support.toy import (
    PATTERNS_ALONE,
    contents,
    edit,
    other_model,
    tiny_config,
    tiny_tokenizer,
    toy_settings,
    write_rows,
)

from pet import PetError
from pet.models.checkpoint import Checkpoint

LINEAR_ALONE = NO_PATTERNS | {"embedding.words": 0}


@pytest.mark.parametrize(
    ("changes", "old", "new", "message"),
    [
        ({}, "{mask} : {text}", "{mask} {text_a}", "no 'text_a'; its columns are 'text', 'label'"),
        ({}, "patterns:", "verbalizer: {tool: Fruit}\npatterns:", "become the same tokens"),
        ({}, "patterns:", "verbalizer: {tool: zebra}\npatterns:", "does not know the word 'zebra'"),
        (PATTERNS_ALONE | ONE_PATTERN, "", "", "one member. Add a pattern, raise repetitions"),
        ({"max_length": 8}, "{mask} :", "a a a a a a {mask} :", "Raise max_length"),
        ({"model": "./nowhere"}, "", "", "Cannot load model './nowhere'"),
        ({"distill.model": "./nowhere"}, "", "", "Cannot load distill.model './nowhere'"),
        ({"split.labeled": 31}, "", "", "only 30 usable labelled rows"),
    ],
)
def test_a_mistake_is_refused_before_any_model_loads(
    fit, finished, monkeypatch, changes, old, new, message
):
    shutil.copytree(finished / "out", "out")
    monkeypatch.setattr(Checkpoint, "_load", lambda *_, **__: pytest.fail("a model was loaded"))
    edit(TASK_FILE, old, new)
    with pytest.raises(PetError, match=message):
        fit(changes)
    assert contents("out") == contents(finished / "out")


@pytest.mark.parametrize(
    ("entry", "changes", "message"),
    [
        ({"template": "{mask} {text}", "decoding": "free"}, {}, "End the template with {mask}"),
        (
            {"template": "{text}{mask}", "decoding": "joint", "model": "other"},
            {},
            "needs the UniLM",
        ),
        ({"template": "{text}{mask}", "model": "./nowhere"}, {}, "Cannot load model './nowhere'"),
        ({"template": "{text}{mask}", "languages": {"de": {}}}, {}, "data.language_column"),
        (None, {"patterns": ["second"]}, "names 'second', but the task has 'first'"),
        (None, {"train.alpha": [0.9, 1], "split.labeled": 3}, "no label has two examples"),
        (None, NO_STUDENT | {"distill.repetitions": 2}, "repeats the student"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_loads(
    fit, monkeypatch, entry, changes, message
):
    other_model()
    monkeypatch.setattr(Checkpoint, "_load", lambda *_, **__: pytest.fail("a model was loaded"))
    if entry:
        add_pattern("odd", **entry)
    with pytest.raises(PetError, match=message):
        fit(PRETRAIN | changes)


def test_one_member_with_a_share_of_teachers_is_refused_before_training(pet, tiny_model):
    settings = toy_settings(tiny_model) | LINEAR_ALONE | {"ipet.teacher_share": 0.5}
    refusal = pet("fit", TASK_FILE, "--out=out", *flags(settings), status=2).err
    assert "set ipet.teacher_share to all" in " ".join(refusal.split())
    assert not Path(".pet-cache").exists()
    pet("fit", TASK_FILE, "--out=out", *flags(settings | {"ipet.teacher_share": "all"}))


def test_a_checkpoint_without_an_mlm_head_is_refused(fit, toy):
    transformers.AutoModel.from_config(tiny_config()).save_pretrained(toy / "headless")
    tiny_tokenizer().save_pretrained(toy / "headless")
    with pytest.raises(PetError, match="no pretrained masked-language-model head"):
        fit({"model": "headless"})


def test_a_model_that_cannot_read_the_texts_is_refused(fit):
    write_rows(POOL, [{"text": "今天的比赛非常精彩"}])
    with pytest.raises(PetError, match=r"turns 100% of the text into \[UNK\]"):
        fit()


def test_a_folder_of_other_files_is_never_replaced(fit):
    write_rows(Path("out/classifier/mine.jsonl"), [{}])
    with pytest.raises(PetError, match="holds other files"):
        fit()
    assert Path("out/classifier/mine.jsonl").exists()
