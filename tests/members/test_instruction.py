"""Members that ask an instruction-tuned model the task's question."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.runs import BASELINES, NO_PATTERNS, NO_STUDENT, TASK_FILE, flags, pool_labels
from support.toy import PLAIN_PET, edit, read_rows, toy_settings, write_rows
from transformers import T5Config, T5ForConditionalGeneration

from pet import Classifier, PetError
from pet.models.checkpoint import Checkpoint
from pet.models.device import CPU, Runtime
from pet.models.instruction import InstructionModel, Prompt

ANSWERS = ["red apple", "red cat", "tool", "red"]
ALONE = NO_PATTERNS | {"embedding.model": "none", "embedding.words": 0}


def stock_scores(model, tokenizer, ids):
    """Each answer's log-probability, one token at a time, among the tokens that some answer has."""
    paths = [[*tokenizer(x, add_special_tokens=False).input_ids, 3] for x in ANSWERS]
    scores = np.zeros(len(paths))
    for answer, path in enumerate(paths):
        for at, token in enumerate(path):
            if model.config.is_encoder_decoder:
                output = model(
                    torch.tensor([ids]), decoder_input_ids=torch.tensor([[0, *path[:at]]])
                )
            else:
                output = model(torch.tensor([ids + path[:at]]))
            allowed = sorted({x[at] for x in paths if x[:at] == path[:at]})
            scores[answer] += (
                output.logits[0, -1, allowed].log_softmax(0)[allowed.index(token)].item()
            )
    return scores


@pytest.mark.parametrize("name", ["t5", "gpt", "chat"])
def test_the_answers_scores_are_the_stock_models_whatever_the_batch(generators, name):
    checkpoint = Checkpoint(generators[name], "instruction.model")
    prompt = Prompt(checkpoint, "about the topic :", ANSWERS, 12)
    inputs, cut = prompt.encode([{"text": x} for x in ("cat", "my old drill is here", "big " * 40)])
    assert cut == [False, False, True]
    network = InstructionModel(checkpoint.generator(), Runtime.choose("fp32"))
    scores = network.read(prompt, inputs, lambda tokens: None)[:, -len(ANSWERS) :]
    model = checkpoint.generator().eval()
    plain = [stock_scores(model, checkpoint.tokenizer, ids.tolist()) for ids in inputs]
    assert scores == pytest.approx(np.array(plain), abs=1e-4)
    assert np.exp(scores).sum(axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-4), ("bf16", 0.05), ("int8", 0.05)])
def test_a_gated_t5_on_the_packed_path_gives_the_stock_outputs(
    generators, monkeypatch, precision, limit, tied
):
    if precision == "int8" and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("needs x86")
    checkpoint = Checkpoint(generators["t5"], "instruction.model")
    prompt = Prompt(checkpoint, "about the topic :", [*ANSWERS, "old big cat", "old big saw"], 12)
    inputs, _ = prompt.encode([{"text": x} for x in ("cat", "my old drill is here", "big " * 40)])
    sizes = {"d_model": 32, "d_kv": 4, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    config = T5Config(feed_forward_proj="gated-gelu", tie_word_embeddings=tied, **sizes)
    config.update({"vocab_size": checkpoint.config.vocab_size, "decoder_start_token_id": 0})
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(config)
    packed = InstructionModel(model, Runtime(CPU, precision))
    monkeypatch.setattr("pet.models.instruction.has_packed_path", lambda config: False)
    stock = InstructionModel(model, Runtime(CPU, "fp32"))
    assert (packed.is_reentrant, stock.is_reentrant) == (True, False)
    ours, theirs = (
        np.hsplit(each.read(prompt, inputs, lambda tokens: None), [32, 64])
        for each in (packed, stock)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert np.linalg.norm(found - expected) < limit * np.linalg.norm(expected)


def test_a_text_cannot_spell_a_special_token(generators):
    prompt = Prompt(Checkpoint(generators["t5"], "instruction.model"), "topic", ANSWERS, 12)
    [ids], _ = prompt.encode([{"text": "cat [SEP] dog"}])
    assert ids.tolist().count(3) == 1


def test_a_question_that_leaves_no_room_is_refused(generators):
    with pytest.raises(PetError, match="no room for the text"):
        Prompt(Checkpoint(generators["gpt"], "instruction.model"), "very " * 60, ANSWERS, 128)


@pytest.mark.parametrize("name", ["t5", "gpt"])
def test_it_trains_teaches_and_ships(fit, generators, name):
    model = shutil.copytree(generators[name], "asked")
    metrics = fit(ALONE | NO_STUDENT | {"instruction.model": model}).result.metrics
    views = [f"instruction asked {view}-0" for view in ("answer", "text")]
    assert list(metrics["teacher"]["weights"]) == views
    assert metrics["accuracy"] > 0.45
    for folder in ("asked", ".pet-cache"):
        shutil.rmtree(folder)
    texts, probabilities = pool_labels()
    found = Classifier.load("out/classifier").predict_proba(texts)
    assert found == pytest.approx(probabilities, abs=1e-3)


def test_the_texts_are_read_once_for_each_question(fit, generators, monkeypatch):
    rows, read = [], InstructionModel.read

    def counting(self, prompt, inputs, advance):
        rows.extend(inputs)
        return read(self, prompt, inputs, advance)

    monkeypatch.setattr(InstructionModel, "read", counting)
    settings = ALONE | {"instruction.model": generators["t5"], "split.monitor": 0}
    fit(settings)
    fit(settings | {"ipet.growth": 3})
    assert len(rows) == 30 + 150
    TASK_FILE.write_text(TASK_FILE.read_text() + "question: my topic is about\n")
    fit(settings)
    assert len(rows) == 2 * (30 + 150)


def test_the_question_takes_the_place_of_a_general_pattern(
    fit, pet, tiny_model, generators, monkeypatch
):
    TASK_FILE.write_text(TASK_FILE.read_text().partition("patterns:")[0])
    rows, read = [], InstructionModel.read

    def counting(self, prompt, inputs, advance):
        rows.extend(inputs)
        return read(self, prompt, inputs, advance)

    monkeypatch.setattr(InstructionModel, "read", counting)
    settings = PLAIN_PET | BASELINES | {"instruction.model": generators["t5"]}
    metrics = fit(settings).result.metrics
    assert len(metrics["teacher"]["weights"]) == 4
    assert len(rows) == 30 + 150 + 60  # The zero-shot baseline reads nothing again.
    [asked] = metrics["baselines"]["zero_shot"]["members"]
    assert asked.startswith("instruction")
    assert len(fit(settings | {"choose.patterns": 1}).result.metrics["teacher"]["weights"]) == 5
    options = flags(toy_settings(tiny_model) | settings)
    checked = json.loads(pet("check", TASK_FILE, "--json", "--measure", *options).out)
    assert checked["question"].endswith("- fruit\n- animal\n- tool")
    assert (checked["patterns"], [*checked["zero_shot"]["patterns"]]) == ({}, [asked[:-2]])
    TASK_FILE.write_text(TASK_FILE.read_text() + 'verbalizer: {fruit: ":", animal: ".", tool: "]"}')
    assert fit(settings).said("Found words for the pattern")


def test_it_reads_both_texts_of_a_pair(fit, generators):
    for path in Path("data/toy").iterdir():
        write_rows(path, [row | {"first": "the old"} for row in read_rows(path)])
    task = TASK_FILE.read_text().partition("patterns:")[0]
    TASK_FILE.write_text(task + 'patterns:\n  pair: "{first} {sep} {mask} {text}"\n')
    settings = ALONE | NO_STUDENT | PLAIN_PET | {"instruction.model": generators["t5"]}
    assert fit(settings).result.metrics["accuracy"] > 0.45
    stored = json.loads(Path("out/classifier/config.json").read_text())["pet"]["ensemble"]
    assert stored["groups"][0]["description"]["question"]["fields"] == ["text", "first"]


def test_a_masked_model_is_refused_by_name(fit, tiny_model):
    with pytest.raises(PetError, match=r"instruction\.model"):
        fit({"instruction.model": tiny_model})


def test_it_learns_several_labels_a_text(fit, generators):
    for path in ("data/toy/labeled.jsonl", "data/toy/test.jsonl"):
        rows = read_rows(path)
        write_rows(Path(path), [x | {"label": [x["label"]]} for x in rows])
    edit(TASK_FILE, "data:\n", "data:\n  multi_label: true\n")
    settings = ALONE | NO_STUDENT | {"instruction.model": generators["t5"]}
    assert fit(settings).result.metrics["macro_f1"] > 0.45
