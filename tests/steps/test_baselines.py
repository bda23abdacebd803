"""The baselines that a run is compared with."""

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
