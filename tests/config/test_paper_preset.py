"""The preset `paper` holds the published method's settings."""

from pet.config.params import flatten, preset_values


def test_the_paper_preset_is_the_published_recipe():
    values = flatten(preset_values("paper"))
    optimizer = {"layers": "all", "learning_rate": 1e-5, "weight_decay": 0.01, "max_grad_norm": 1}
    optimizer |= {"warmup": 0, "epochs": 0, "dropout": True}
    published = {
        "model": "FacebookAI/roberta-large",
        "max_length": 256,
        "repetitions": 3,
        "patterns": "all",
        "split": {"unlabeled": 20000},
        "pretrain": {"enabled": False},
        # Four accumulated micro-batches of 1 labelled and 3 unlabelled texts, for 4 x 250 steps.
        "train": optimizer | {"alpha": 0.9999, "batch_size": 4, "mlm_ratio": 3, "steps": 1000},
        "train.masking": "token",
        "train.decoding": "max_first",
        "ipet": {"generations": "auto", "growth": 5, "teacher_share": 0.25, "start": 10},
        "ipet.cap_quotas": False,
        "merge": {"reduction": "wmean", "debias": False, "fallback": False},
        "ipet.selection": "drawn",
        "embedding": {"model": "none", "words": 0},
        "choose": {"patterns": "all", "words": 0},
        "calibrate": False,
        "distill": optimizer | {"model": "same", "steps": 5000, "batch_size": 16, "temperature": 2},
        "distill.gold": False,
        "supervised": optimizer | {"steps": 250, "batch_size": 16},
    }
    assert {key: values[key] for key in flatten(published)} == flatten(published)
