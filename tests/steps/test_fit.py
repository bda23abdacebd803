"""Whole runs on a tiny model, in this process."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import transformers
from support.tokenizers import CHINESE, ROBERTA, XLMR
from support.toy import (
    PLAIN_PET,
    Recorder,
    contents,
    edit,
    read_rows,
    tiny_config,
    tiny_tokenizer,
    toy_rows,
    write_rows,
)

from pet import Classifier, PetError
from pet.config.params import Params, flatten, preset_values
from pet.data.example import Example
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import ENGLISH, MULTILINGUAL, suited

TOPIC = '  topic: "topic {mask} {sep} {text}"\n'


def seeds(run):
    return {record.name: record.settings["seed"] for record in run.result.trainings}


def test_the_classifier_learns_from_the_teacher_alone(fit):
    run = fit(
        {"train.steps": 60, "distill.steps": 120, "distill.gold": False, "train.layers": "all"}
    )
    assert run.result.metrics["accuracy"] > 0.8
    assert [g["examples"] for g in run.result.metrics["generations"].values()] == [30, 60]
    assert json.loads(Path("out/metrics.json").read_text()) == run.result.metrics
    assert set(run.result.trainings[0].history[0]) == {
        "loss",
        "loss_ce",
        "loss_mlm",
        "learning_rate",
    }
    assert set(run.result.trainings[-1].history[0]) == {"loss", "loss_kl", "learning_rate"}
    assert len(Path("out/pool_labels.csv").read_text().splitlines()) == 1 + 150


def test_the_paper_preset_runs(fit, tiny_model):
    short = {"model": tiny_model, "train.steps": 2, "distill.steps": 2, "split.labeled": 10}
    short["supervised.steps"] = 2
    run = fit(flatten(preset_values("paper")) | short)
    assert [g["examples"] for g in run.result.metrics["generations"].values()] == [10, 50, 160, 160]
    assert len(run.trained) == 4 * 3 * 3 + 2
    assert run.result.trainings[-1].name == "student"
    assert "loss_ce" not in run.result.trainings[-1].history[0]


def test_alpha_one_skips_the_mlm_pass(fit):
    assert "loss_mlm" not in fit(PLAIN_PET | {"train.alpha": 1}).result.trainings[0].history[0]


@pytest.mark.parametrize("dropout", [False, True])
def test_two_runs_from_empty_caches_are_identical(fit, dropout):
    changes = {"train.dropout": dropout, "distill.dropout": dropout}
    fit(changes, out="first")
    shutil.rmtree(".pet-cache")
    assert len(fit(changes, out="second").trained) == 7
    assert contents("first") == contents("second")
    fit(changes | {"seed": 1}, out="third")
    assert contents("first") != contents("third")


def test_seeds_are_distinct_and_a_new_pattern_changes_none(fit):
    edit("tasks/toy.yaml", TOPIC, "")
    before = seeds(fit(PLAIN_PET | {"repetitions": 3}))
    assert len(set(before.values())) == 6 + 1
    edit("tasks/toy.yaml", "patterns:\n", "patterns:\n" + TOPIC)
    run = fit(PLAIN_PET | {"repetitions": 3})
    assert before.items() <= seeds(run).items()
    assert run.trained == [*(f"generation 0, topic-{r}" for r in range(3)), "student"]


def test_a_removed_pattern_leaves_the_ensemble(fit):
    fit()
    edit("tasks/toy.yaml", TOPIC, "")
    for generation in fit().result.metrics["generations"].values():
        assert list(generation["members"]) == ["first-0", "last-0"]


def test_an_interrupted_run_resumes_to_the_same_result(fit):
    class Interrupting(Recorder):
        @contextmanager
        def training(self, record):
            def step():
                if len(self.trained) == 2 and len(record.history) == 2:
                    raise KeyboardInterrupt

            yield step
            self.trained.append(record.name)

    fit(PLAIN_PET, out="whole")
    shutil.rmtree(".pet-cache")
    with pytest.raises(KeyboardInterrupt):
        fit(PLAIN_PET, observer=Interrupting())
    assert fit(PLAIN_PET).trained == ["generation 0, topic-0", "student"]
    assert contents("out") == contents("whole")


def test_a_half_written_member_is_never_used(fit, monkeypatch):
    def cut_short(weights, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("pet.members.runner.save_file", cut_short)
        with pytest.raises(KeyboardInterrupt):
            fit(PLAIN_PET)
    assert not list(Path(".pet-cache/weights").iterdir())
    assert len(fit(PLAIN_PET).trained) == 4


def test_a_new_test_file_retrains_no_member(fit):
    fit()
    write_rows(Path("data/toy/test.jsonl"), toy_rows(300)[240:])
    assert fit().trained == ["student"]
    shutil.rmtree(".pet-cache")
    fit(out="fresh")
    assert contents("out") == contents("fresh")


def test_a_full_cache_drops_weights_but_not_results(fit, monkeypatch):
    fit(out="roomy")
    shutil.rmtree(".pet-cache")
    monkeypatch.setenv("PET_CACHE_GB", "0")
    fit()
    assert len(list(Path(".pet-cache/weights").iterdir())) <= 1
    assert contents("out") == contents("roomy")
    assert fit().trained == ["student"]


def test_test_labels_steer_nothing(fit):
    fit(out="true")
    shutil.rmtree(".pet-cache")
    test = Path("data/toy/test.jsonl")
    write_rows(test, [row | {"label": "tool"} for row in read_rows(test)])
    fit(out="false")
    assert contents("true/classifier") == contents("false/classifier")


def test_from_no_labels(fit):
    run = fit({"split.labeled": 0, "ipet.start": 10, "ipet.growth": 5, "ipet.generations": 2})
    assert [g["examples"] for g in run.result.metrics["generations"].values()] == [0, 10, 50]
    assert not any(name.startswith("generation 0") for name in run.trained)


def test_a_small_pool_caps_a_generation(fit):
    run = fit({"split.unlabeled": 40, "ipet.growth": 5})
    assert run.said("70 examples, capped from 150")
    assert run.result.metrics["generations"]["1"]["examples"] == 70


def test_with_only_labelled_rows_all_train_and_nothing_is_claimed(fit):
    edit("tasks/toy.yaml", "  unlabeled: data/toy/pool.jsonl\n  test: data/toy/test.jsonl\n", "")
    write_rows(Path("data/toy/labeled.jsonl"), toy_rows(610))
    run = fit()
    assert run.said("iPET is skipped")
    assert run.said("labelled texts serve as one")
    assert run.result.metrics["accuracy"] is None
    assert run.result.metrics["generations"] == {"0": {"examples": 610}}
    assert len(run.result.trainings[0].history) * 16 >= 610


def test_long_texts_are_shortened_and_counted_at_every_step(fit):
    for name, word in (("pool", "old "), ("test", "new ")):
        path = Path(f"data/toy/{name}.jsonl")
        write_rows(path, [*read_rows(path), {"text": "cat " + word * 600, "label": "animal"}])
    run = fit(PLAIN_PET)
    assert run.said("The pattern last shortens 2 text(s) to 128 tokens")
    assert run.said("Shortened 1 text(s)")
    assert run.said("Shortened 1 test text(s)")
    long, cut = Classifier.load("out/classifier").predict_proba(["cat " * 600, "cat " * 126])
    assert long == pytest.approx(cut)


def test_words_of_mixed_lengths_and_a_model_on_the_stock_path(fit, toy):
    edit("tasks/toy.yaml", "patterns:", "verbalizer:\n  tool: [very big tool, axe]\npatterns:")
    config = tiny_config("distilbert", hidden_dim=64)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(toy / "distil")
    tiny_tokenizer().save_pretrained(toy / "distil")
    assert len(fit().trained) == len(fit({"model": "distil"}).trained) == 7


@pytest.mark.parametrize("pair", [False, True])
def test_plain_transformers_gives_the_same_predictions(fit, pair):
    texts = ["the old cat", "a [MASK] pear [SEP] saw", "plum " * 600]
    rows = inputs = texts
    if pair:
        edit("tasks/toy.yaml", "topic {mask} {sep} {text}", "{title} {sep} {mask} {text}")
        for path in Path("data/toy").iterdir():
            write_rows(path, [row | {"title": "my topic"} for row in read_rows(path)])
        rows = [{"title": "a dog", "text": text} for text in texts]
        inputs = [{"text": "a dog", "text_pair": text} for text in texts]
    fit(PLAIN_PET)
    shutil.move("out/classifier", "elsewhere")
    ours = Classifier.load("elsewhere")
    stock = transformers.pipeline("text-classification", "elsewhere", top_k=None, truncation=True)
    for shares, answer in zip(ours.predict_proba(rows), stock(inputs), strict=True):
        expected = {entry["label"]: entry["score"] for entry in answer}
        assert dict(zip(ours.labels, shares, strict=True)) == pytest.approx(expected, abs=1e-5)
    assert {path.suffix for path in Path("elsewhere").iterdir()} == {".json", ".md", ".safetensors"}


@pytest.mark.parametrize(
    ("changes", "old", "new", "message"),
    [
        ({}, "{mask} : {text}", "{mask} {text_a}", "no 'text_a'; its columns are 'text', 'label'"),
        ({}, "patterns:", "verbalizer: {tool: Fruit}\npatterns:", "become the same tokens"),
        ({}, "patterns:", "verbalizer: {tool: zebra}\npatterns:", "does not know the word 'zebra'"),
        ({}, '  last: "{text} . about {mask} ."\n' + TOPIC, "", "one pattern and one repetition"),
        ({"max_length": 8}, "{mask} :", "a a a a a a {mask} :", "Raise max_length"),
        ({"model": "./nowhere"}, "", "", "Cannot load model './nowhere'"),
        ({"distill.model": "./nowhere"}, "", "", "Cannot load distill.model './nowhere'"),
        ({"split.labeled": 31}, "", "", "only 30 usable labelled rows"),
    ],
)
def test_a_mistake_is_refused_before_any_model_loads(fit, monkeypatch, changes, old, new, message):
    fit(PLAIN_PET)
    before = contents("out")
    monkeypatch.setattr(Checkpoint, "_load", lambda *_, **__: pytest.fail("a model was loaded"))
    edit("tasks/toy.yaml", old, new)
    with pytest.raises(PetError, match=message):
        fit(changes)
    assert contents("out") == before


def test_a_checkpoint_without_an_mlm_head_is_refused(fit, toy):
    transformers.AutoModel.from_config(tiny_config()).save_pretrained(toy / "headless")
    tiny_tokenizer().save_pretrained(toy / "headless")
    with pytest.raises(PetError, match="no pretrained masked-language-model head"):
        fit({"model": "headless"})


def test_a_model_that_cannot_read_the_texts_is_refused(fit):
    write_rows(Path("data/toy/pool.jsonl"), [{"text": "今天的比赛非常精彩"}])
    with pytest.raises(PetError, match=r"turns 100% of the text into \[UNK\]"):
        fit()


def test_a_folder_of_other_files_is_never_replaced(fit):
    write_rows(Path("out/classifier/mine.jsonl"), [{}])
    with pytest.raises(PetError, match="holds other files"):
        fit()
    assert Path("out/classifier/mine.jsonl").exists()


@pytest.mark.parametrize(
    ("text", "model", "expected"),
    [
        ("My parcel has not arrived, and the tracking page shows nothing.", ROBERTA, ENGLISH),
        ("Mein Paket ist nicht angekommen, und die Seite zeigt nichts an.", ROBERTA, MULTILINGUAL),
        ("我的包裹还没有到", XLMR, MULTILINGUAL),
        ("我的包裹还没有到", CHINESE, CHINESE),
    ],
)
def test_the_automatic_student_suits_the_language(text, model, expected):
    rows = [Example("pool:1", {"text": text})]
    [found] = suited([ENGLISH], "", Params.from_preset("quick", {"model": model}), rows)
    assert found.name == expected
