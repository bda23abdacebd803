"""What release 0.1.0 stored still opens."""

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
from pet.values.files import read_yaml
from pet.values.params import Params, flatten

RELEASED = ROOT / "tests/released"


def test_its_params_mean_what_they_did():
    path = RELEASED / "params-0.1.0.yaml"
    params = Params.load(path)
    assert flatten(read_yaml(path)).items() <= flatten(params.model_dump()).items()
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


def test_its_project_runs_as_it_is_and_pet_use_adds_the_new_stages(toy):
    shutil.copy(RELEASED / "params-0.1.0.yaml", "params.yaml")
    shutil.copy(RELEASED / "pipeline-0.1.0.yaml", "dvc.yaml")
    edit("dvc.yaml", "  report:\n", "  mine:\n    cmd: echo mine\n  report:\n")
    Path("stage.sh").touch()
    with project.stage() as (_, before, _):
        pass
    edit("params.yaml", "alpha: 0.99 ", "alpha: [0.9, 1] ")
    with pytest.raises(PetError, match="Run `pet use demo` to add them"), project.stage():
        pass
    use("toy", None, ["train.alpha=0.99"])
    assert read_yaml(Path("params.yaml")) == before.model_dump() | {"task": "toy"}
    stages = read_yaml(Path("dvc.yaml"))["stages"]
    assert stages.pop("mine") == {"cmd": "echo mine"}

    def unordered(found):
        return {
            k: sorted(map(str, v)) if isinstance(v, list) else v for k, v in flatten(found).items()
        }

    assert unordered(stages) == unordered(YAML(typ="safe").load(pipeline())["stages"])
