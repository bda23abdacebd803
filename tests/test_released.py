"""What earlier releases stored still opens."""

import json
import shutil
from pathlib import Path

import pytest
import transformers
from conftest import ROOT, edit, tiny_config, tiny_tokenizer
from pet.stages import project
from pet.stages.scaffold import pipeline
from pet.stages.use import use
from ruamel.yaml import YAML

from pet import Classifier, PetError
from pet.config.documents import read_yaml
from pet.config.params import Params, flatten

RELEASED = ROOT / "tests/released"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_their_params_turn_on_no_later_member_or_rule(release):
    params = Params.load(path := RELEASED / f"params-{release}.yaml")
    assert flatten(read_yaml(path)).items() <= flatten(params.model_dump()).items()
    paper = Params.from_preset("paper")
    assert (params.embedding, params.choose) == (paper.embedding, paper.choose)
    assert not any([params.calibrate, params.merge.scale, params.merge.fallback])
    assert params.ipet.selection == "drawn"


def test_the_params_of_0_3_0_are_the_default_recipe_in_one_process():
    assert Params.load(RELEASED / "params-0.3.0.yaml") == Params.from_preset("quick")


def test_the_first_params_mean_what_they_did():
    path = RELEASED / "params-0.1.0.yaml"
    params = Params.load(path)
    assert not any(each.enabled for each in (params.pretrain, params.zero_shot, params.supervised))
    assert (params.train.decoding, params.train.masking) == ("parallel", "token")
    assert params.distill.repetitions == 1


def test_a_classifier_of_format_1_opens_and_stays_format_1(tmp_path):
    entry = {"format": 1, "segments": [["title"], ["text"]], "max_length": 16, "classes": [0, 5]}
    entry["origin"] = {"base_model": "tiny", "labeled": 2, "unlabeled": 3}
    config = tiny_config(pet=entry, id2label={0: "0", 1: "5"})
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    classifier = Classifier.load(tmp_path)
    stock = transformers.pipeline("text-classification", str(tmp_path))
    answer, row = (
        stock({"text": "a cat", "text_pair": "my axe"}),
        {"title": "a cat", "text": "my axe"},
    )
    assert classifier.predict([row]) == [int(answer["label"])]
    assert classifier.predict_proba([row]).max() == pytest.approx(answer["score"], abs=1e-5)
    classifier.save(tmp_path / "again")
    assert json.loads((tmp_path / "again/config.json").read_text())["pet"] == entry


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_a_project_runs_as_it_is_and_pet_use_adds_the_new_stages(toy, release):
    shutil.copy(RELEASED / f"params-{release}.yaml", "params.yaml")
    shutil.copy(RELEASED / f"pipeline-{release}.yaml", "dvc.yaml")
    edit("dvc.yaml", "  report:\n", "  mine:\n    cmd: echo mine\n  report:\n")
    Path("stage.sh").touch()
    with project.stage() as (_, before, _):
        pass
    if release != "0.3.0":
        edit("params.yaml", "seed: 0 ", "calibrate: true\nseed: 0 ")
        with pytest.raises(PetError, match="Run `pet use demo` to add them"), project.stage():
            pass
    use("toy", None, [f"calibrate={before.calibrate}"])
    assert read_yaml(Path("dvc.yaml"))["plots"] == YAML(typ="safe").load(pipeline())["plots"]
    assert read_yaml(Path("params.yaml")) == before.model_dump() | {"task": "toy"}
    stages = read_yaml(Path("dvc.yaml"))["stages"]
    assert stages.pop("mine") == {"cmd": "echo mine"}

    def unordered(found):
        """An upgrade removes no dependency, and several stages no longer need this one."""
        spared = {"outputs/prepared/patterns.json"}
        return {
            k: sorted({*map(str, v)} - spared) if isinstance(v, list) else v
            for k, v in flatten(found).items()
        }

    assert unordered(stages) == unordered(YAML(typ="safe").load(pipeline())["stages"])


def test_a_report_of_0_3_0_fills_mlflow_and_can_be_compared(fit, pet):
    fit({"ipet.generations": 0}, out="outputs")
    report = json.loads(Path("outputs/report.json").read_text())
    old = {key: report[key] for key in ("params", "metrics", "trainings", "classifier")}
    for key in ("comparison", "accuracy_low", "accuracy_high"):
        del old["metrics"][key]
    Path("outputs/report.json").write_text(json.dumps(old))
    assert "models:/old/1" in pet("register", "old").out
    assert "no paired test" in pet("compare", ".", ".").out
