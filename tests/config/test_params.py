"""The defaults, the presets, and the params.yaml that is rendered from them."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support.toy import ROOT

from pet import PetError
from pet.config.documents import read_yaml
from pet.config.params import Params, flatten, preset_names, preset_values
from pet.config.params_file import params_text

DEFAULTS = flatten(Params().model_dump())


def test_params_yaml_is_rendered_from_the_defaults():
    renewal = "Renew it with `python -m pet.config.params_file > params.yaml`."
    assert (ROOT / "params.yaml").read_text() == params_text(Params()), renewal


def test_params_yaml_explains_every_key():
    explained = re.findall(r"^ *\w+: \S+ +# \S", params_text(Params()), re.MULTILINE)
    assert len(explained) == len(DEFAULTS)


def test_the_keys_that_people_change_come_first():
    top, _ = params_text(Params()).split("Few people need to change")
    keys = list(flatten(YAML(typ="safe").load(top)))
    assert keys[:5] == ["task", "seed", "model", "max_length", "patterns"]
    assert {"split.labeled", "ipet.generations", "distill.size"} < set(keys)
    assert len(keys) <= 16


@given(
    st.sampled_from(preset_names()),
    st.from_regex(r"[0-9_a-fox][0-9_a-fox.-]{0,40}", fullmatch=True),
    st.lists(st.text(st.characters(codec="utf-8", exclude_categories=["C", "Z"]), min_size=1)),
    st.floats(1e-12, 1e20),
)
@example("quick", "2024_01", ["true", "null", "a: b", "x #y", "C:\\my models", "a, b"], 1e-5)
def test_rendered_settings_read_back_the_same(preset, task, names, rate):
    changes = {"task": task, "patterns": names or "all", "train.learning_rate": rate}
    params = Params.from_preset(preset, changes | {"model": " ".join(names) or "m"})
    assert YAML(typ="safe", pure=True).load(params_text(params)) == params.model_dump()


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_holds_only_what_differs_from_the_defaults(name):
    own = flatten(read_yaml(ROOT / f"presets/{name}.yaml"))
    assert own == {k: v for k, v in flatten(preset_values(name)).items() if v != DEFAULTS[k]}


def test_an_unknown_preset_is_answered_with_the_known_ones():
    with pytest.raises(PetError, match=r"no preset 'slow'.*'fast', 'paper', 'quick'"):
        Params.from_preset("slow")


def test_a_params_yaml_of_0_4_0_keeps_its_values():
    path = ROOT / "tests/cases/params-0.4.0.yaml"
    lost = flatten(read_yaml(path)).items() - flatten(Params.load(path).model_dump()).items()
    assert lost == {("merge.scale", True)}  # Ratings no longer have a rule of their own.


def test_a_preset_undoes_other_changes_and_keeps_the_comments(pet, monkeypatch):
    monkeypatch.setattr("pet.stages.project.originals.track", lambda *_: None)
    path = Path(shutil.copy(ROOT / "params.yaml", "params.yaml"))
    kept = {"seed": 3, "split.labeled": 6, "ray.threads": 4}
    changes = kept | {"train.max_grad_norm": 9}
    pet("use", "toy", "--preset=paper", *(f"--set={k}={v}" for k, v in changes.items()))
    pet("use", "toy", "--preset=quick")
    assert path.read_text() == params_text(Params.from_preset("quick", kept | {"task": "toy"}))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.alpha", 1.5, "train.alpha: 1.5 should be a number above 0 and up to 1"),
        ("distill.temperature", 0, "distill.temperature is 0, but should be greater than 0"),
        ("distill.temprature", 2, "distill.temprature is not a known key"),
        (
            "ipet.generations",
            6,
            "ipet.generations: 6 should be a whole number from 0 to 5, or auto",
        ),
        ("split.labeled", "some", "split.labeled: 'some' should be a whole number"),
        ("merge.reduction", "max", "should be 'mean', 'wmean' or"),
        ("repetitions", True, "repetitions is True"),
        ("model.name", "x", "model has no keys under it"),
    ],
)
def test_a_bad_parameter_names_its_cause(key, value, message):
    with pytest.raises(PetError, match=re.escape(message)):
        Params.from_preset("quick", {key: value})


def test_the_presets():
    quick, paper = Params.from_preset("quick"), Params.from_preset("paper")
    assert quick.merge.debias
    assert quick.train.alpha < 1
    assert [paper.merge.debias, paper.distill.gold, paper.ipet.cap_quotas] == [False] * 3
    assert paper.train.steps * paper.train.batch_size == 250 * 16
    assert quick.split.labeled == paper.split.labeled == "all"
