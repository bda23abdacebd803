"""The baselines that a run is compared with."""

import shutil

import pytest
from support.runs import BASELINES, ONE_GENERATION, record_of
from support.toy import PATTERNS_ALONE, contents


def test_baselines_stand_beside_pet_and_change_nothing(fit):
    plain = PATTERNS_ALONE | ONE_GENERATION
    fit(plain, out="without")
    settings = plain | BASELINES | {"supervised.steps": 40, "supervised.layers": "all"}
    settings["supervised.learning_rate"] = 3e-3
    run = fit(settings)
    assert contents("without/classifier") == contents("out/classifier")
    baselines = run.result.metrics["baselines"]
    assert baselines["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert baselines["supervised"]["accuracy"] > 0.8
    assert record_of(run, "supervised baseline").settings["examples"] == 30
    assert fit(settings).trained == ["student"]
    unlabelled = fit(settings | {"split.labeled": 0}).result.metrics
    assert "supervised" not in unlabelled["baselines"]
    assert baselines["zero_shot"] == unlabelled["baselines"]["zero_shot"]
    assert baselines["zero_shot"].items() <= unlabelled["generations"]["0"].items()


def test_by_default_the_supervised_baseline_is_a_pooling_layer_on_the_encoder(fit, tiny_model):
    encoder = str(shutil.copytree(tiny_model, "encoder"))
    settings = ONE_GENERATION | BASELINES | {"embedding.model": encoder, "supervised.steps": 2}
    run = fit(settings)
    assert record_of(run, "supervised baseline").settings["model"] == encoder
    plain = fit(settings | {"supervised.layers": 2})
    assert record_of(plain, "supervised baseline").settings["model"] == tiny_model
    ours, theirs = (x.result.metrics["baselines"]["supervised"]["accuracy"] for x in (run, plain))
    assert ours > theirs + 0.1
