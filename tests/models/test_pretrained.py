"""Our paths against transformers and sentence-transformers, mostly with real pretrained weights."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support.toy import ROOT, read_rows, write_rows

from pet import PetError
from pet.config.documents import read_yaml
from pet.config.patterns import Pattern
from pet.example import Example
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime
from pet.models.network import MaskedLm, Network
from pet.models.scorers.kinds import scorer_for
from pet.models.sentence import SentenceModules
from pet.text.verbalizer import PatternEncoder

FP32 = Runtime(torch.device("cpu"), "fp32")
TICKETS = read_rows(ROOT / "data/demo/test.jsonl")
TEXTS = ["My Cat was here", "the old red axe is about a very big saw", "plum"]


def embeddings(name, texts):
    checkpoint = Checkpoint(name, "embedding.model")
    own = SentenceModules.load(checkpoint.source)
    inputs = own.encode(texts, checkpoint.encoder(own.max_length or 128))
    network = Network(checkpoint.bare(), 0, FP32)
    return own.finish(network.pooled_states(inputs, poolings=own.poolings))


def test_label_logits_are_those_of_stock_roberta():
    name, words = "FacebookAI/roberta-base", ["billing", "shipping", "account"]
    checkpoint, texts = Checkpoint(name, "model"), [row["text"] for row in TICKETS[:6]]
    pattern = Pattern("p", "I have a {mask} problem: {text}", {word: [word] for word in words})
    encode = PatternEncoder(pattern, checkpoint.encoder(128))
    scorer = scorer_for(encode, MaskedLm(checkpoint.masked_lm(), 1, FP32), len(words))
    ours = scorer.score(encode([Example("", {"text": text}) for text in texts]))

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    filled = [f"I have a<mask> problem: {text}" for text in texts]
    batch = tokenizer(filled, padding=True, return_tensors="pt")
    with torch.no_grad():
        logits = transformers.AutoModelForMaskedLM.from_pretrained(name)(**batch).logits
    columns = tokenizer.convert_tokens_to_ids([f"Ġ{word}" for word in words])
    theirs = logits[batch.input_ids == tokenizer.mask_token_id][:, columns]
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "prompt"),
    [("intfloat/e5-small-v2", "query: "), ("sentence-transformers/all-mpnet-base-v2", None)],
)
def test_the_default_encoders_embed_as_sentence_transformers_does(name, prompt):
    texts = [row["text"] for row in TICKETS[:6]]
    theirs = SentenceTransformer(name, device="cpu").encode(texts, prompt=prompt)
    np.testing.assert_allclose(embeddings(name, texts), theirs, atol=1e-5)


def test_the_demo_s_untrained_pattern_labels_most_tickets(pet):
    tickets = TICKETS[:100]
    write_rows(Path("pool.jsonl"), [{"text": row["text"]} for row in tickets])
    task = read_yaml(ROOT / "tasks/demo.yaml") | {"data": {"unlabeled": "pool.jsonl"}}
    Path("task.yaml").write_text(json.dumps(task))
    printed = pet("predict", "--zero-shot", "task.yaml", "pool.jsonl", "--set=patterns=[subject]")
    lines = printed.out.splitlines()
    right = [json.loads(x)["label"] == row["label"] for x, row in zip(lines, tickets, strict=True)]
    assert np.mean(right) > 0.55  # It gets 0.62, and guessing gets 0.2.


@pytest.mark.parametrize(
    ("pooling", "include_prompt"),
    [
        ("cls", True),
        ("max", False),
        ("lasttoken", True),
        ("weightedmean", False),
        (("mean_sqrt_len_tokens", "cls", "mean"), False),
    ],
)
def test_an_encoder_s_own_pooling_modules_and_prompt(tiny_model, tmp_path, pooling, include_prompt):
    torch.manual_seed(0)
    pool = modules.Pooling(32, pooling, include_prompt)
    parts = [
        modules.Transformer(tiny_model, max_seq_length=10),
        pool,
        modules.Normalize(),
        modules.Dense(pool.pooling_output_dimension, 12),
        modules.LayerNorm(12),
        modules.Dense(12, 8, False, torch.nn.Identity(), use_residual=True),
    ]
    prompts = {"prompts": {"own": "topic : "}, "default_prompt_name": "own"}
    theirs = SentenceTransformer(modules=parts, device="cpu", **prompts)
    theirs.save(str(tmp_path), create_model_card=False)
    expected = theirs.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embeddings(str(tmp_path), TEXTS), expected, atol=1e-5)


def test_an_encoder_with_an_unknown_module_is_refused(fit, tiny_model, tmp_path):
    parts = [modules.Transformer(tiny_model), modules.LSTM(32, 4), modules.Pooling(8)]
    SentenceTransformer(modules=parts).save(str(tmp_path / "lstm"), create_model_card=False)
    with pytest.raises(PetError, match=r"has the module '1_LSTM'"):
        fit({"embedding.model": "lstm"})
