"""Each way of reading label words, batched, against plain transformers one input at a time."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.networks import CPU, FP32, assert_same_with_gradients, build
from support.toy import tiny_tokenizer

from pet.arrays import ABSENT, answered
from pet.config.patterns import Pattern
from pet.example import Example
from pet.models.batch import Batch
from pet.models.device import Runtime
from pet.models.network import MaskedLm
from pet.models.scorers.kinds import scorer_for
from pet.text.encoding import Encoder
from pet.text.tokens import attach, flat, regroup
from pet.text.verbalizer import PatternEncoder, matches

TOKENIZER = tiny_tokenizer()
MASK, SEP = TOKENIZER.mask_token_id, TOKENIZER.sep_token_id
TEXTS = ["the old cat", "a pear was here there", "my saw", "big red big red big red axe"]
ROWS = [Example(str(number), {"text": text}) for number, text in enumerate(TEXTS)]
WORDS = {
    "a": ["very big tool", "axe"],
    "b": ["very big"],
    "c": ["very old cat", "new dog"],
}


def setup(decoding, words=WORDS, model=None, layers=2, runtime=FP32, **options):
    model = model or build("bert")
    pattern = Pattern("p", "{text} {sep} about {mask}", words, decoding=decoding, **options)
    encode = PatternEncoder(pattern, Encoder(TOKENIZER, 64))
    network = MaskedLm(copy.deepcopy(model), layers, runtime)
    return model, encode, scorer_for(encode, network, len(words))


def ids_of(word):
    return TOKENIZER(word, add_special_tokens=False).input_ids


def filled(model, text, blank):
    """Log-probabilities at each token of the blank."""
    given = TOKENIZER(text, "about")
    ids, types = [*given.input_ids[:-1], *blank, SEP], given.token_type_ids + [1] * len(blank)
    logits = model(input_ids=torch.tensor([ids]), token_type_ids=torch.tensor([types])).logits
    return logits[0, -1 - len(blank) : -1].log_softmax(-1)


def parallel(model, text, word):
    tokens = ids_of(word)
    return filled(model, text, [MASK] * len(tokens))[range(len(tokens)), tokens].mean()


def max_first(model, text, word):
    tokens = ids_of(word)
    blank, total = [MASK] * len(tokens), 0
    while MASK in blank:
        table = filled(model, text, blank)
        score, at = max((table[i, t], i) for i, t in enumerate(tokens) if blank[i] == MASK)
        blank[at], total = tokens[at], total + score
    return total / len(tokens)


def next_token(model, text, written):
    """One step of UniLM decoding, through the stock model with the mask spelt out."""
    given = TOKENIZER(text, "about")
    ids, known = [*given.input_ids[:-1], *written, MASK], len(given.input_ids) - 1
    sees = torch.ones(len(ids), len(ids)).tril().bool()
    sees[:, :known] = True
    output = model(
        input_ids=torch.tensor([ids]),
        token_type_ids=torch.tensor([given.token_type_ids + [1] * len(written)]),
        attention_mask=torch.zeros(sees.shape).masked_fill(~sees, -torch.inf)[None, None],
    )
    return output.logits[0, -1].log_softmax(-1)


def generated(model, text, word):
    tokens = ids_of(word) + [SEP] * (word == "very big")  # A longer word starts with this one.
    steps = [next_token(model, text, tokens[:at])[token] for at, token in enumerate(tokens)]
    return torch.stack(steps).mean()


def expected(model, score):
    def label(text, words):
        return torch.stack([score(model, text, word) for word in words]).mean()

    return torch.stack([torch.stack([label(t, words) for words in WORDS.values()]) for t in TEXTS])


@pytest.mark.parametrize("layers", [1, "all"])
@pytest.mark.parametrize(
    ("decoding", "score"),
    [
        ("parallel", parallel),
        ("max_first", parallel),
        ("free", generated),
        ("constrained", generated),
    ],
)
def test_what_trains_has_the_plain_outputs_and_gradients(decoding, score, layers):
    model, encode, scorer = setup(decoding, layers=layers)
    assert_same_with_gradients(scorer.network, scorer(encode(ROWS)), model, expected(model, score))


@pytest.mark.parametrize("budget", [1024, 20])
@pytest.mark.parametrize(
    ("decoding", "score"),
    [("parallel", parallel), ("max_first", max_first), ("constrained", generated)],
)
def test_batched_scores_equal_those_taken_one_at_a_time(decoding, score, budget, monkeypatch):
    monkeypatch.setattr(Runtime, "token_budget", budget)
    model, encode, scorer = setup(decoding)
    examples, wanted = encode(ROWS), expected(model, score).detach().numpy()
    assert scorer.score(examples) == pytest.approx(wanted, abs=1e-4)
    frozen = scorer.network.run_frozen(flat(examples)).__getitem__
    kept = regroup(attach(flat(examples), frozen), examples)
    assert scorer.score(kept) == pytest.approx(wanted, abs=3e-3)


def test_equal_lengths_take_one_pass_and_give_the_same_probabilities():
    words = {"a": ["big tool", "old cat"], "b": ["big cat"]}
    model, encode, scorer = setup("parallel", words)
    assert [len(views) for views in encode(ROWS)] == [1] * len(ROWS)
    for (a, b), text in zip(scorer.score(encode(ROWS)), TEXTS, strict=True):
        first, second, third = (parallel(model, text, w).item() for w in words["a"] + words["b"])
        assert a - b == pytest.approx((first + second) / 2 - third, abs=1e-4)


def test_no_token_sees_a_later_label_token_or_another_word():
    _, encode, scorer = setup("constrained", {"a": ["very big tool"], "b": ["old cat"]})
    [(tokens,)] = encode(ROWS[:1])
    everywhere = replace(tokens, read=np.arange(len(tokens)))
    text = len(tokens) - len(tokens.tail.depths)

    def moved_by(word):
        """The tokens whose output changes with this one, each with its place in the label."""
        ids = np.where(tokens.ids == ids_of(word)[0], ids_of("plum")[0], tokens.ids)
        before, after = (
            scorer.network.hidden(Batch([each], CPU))
            for each in (everywhere, replace(everywhere, ids=ids))
        )
        changed = np.flatnonzero((before != after).any(dim=1))
        names = TOKENIZER.convert_ids_to_tokens(tokens.ids[changed].tolist())
        return sorted(zip((tokens.positions[changed] - text).tolist(), names, strict=True))

    assert moved_by("big") == [(1, "big"), (2, "[MASK]")]
    assert moved_by("very") == [(0, "very"), (1, "[MASK]"), (1, "big"), (2, "[MASK]")]
    assert len(moved_by("cat")) == len(tokens)  # This one is in the text.


def greedy(model, text, steps):
    written = []
    for _ in range(steps):
        written.append(int(next_token(model, text, written).argmax()))
    return TOKENIZER.decode(written)


def test_free_generation_answers_only_when_greedy_decoding_writes_a_label():
    model = build("bert")
    with torch.no_grad():
        model.cls.predictions.bias[:5] = -100  # No special tokens, so that outputs can be words.
        model.bert.embeddings.word_embeddings.weight.mul_(5)
        for layer in model.bert.encoder.layer:  # So that the output depends on the text.
            layer.attention.self.value.weight.mul_(4)
    outputs = [greedy(model, text, 2) for text in TEXTS]
    assert len(set(outputs)) > 1
    _, encode, scorer = setup("free", {"other": ["about about"], "own": [outputs[0]]}, model)
    scores = scorer.score(encode(ROWS))
    assert answered(scores).tolist() == [output == outputs[0] for output in outputs]
    assert scores[0].argmax() == 1


def test_joint_adds_the_loss_of_a_head_that_sees_only_the_text():
    model, encode, scorer = setup("joint")
    weight, bias = (torch.nn.init.normal_(each) for each in scorer.own.values())
    labels, firsts = torch.tensor([0, 1, 2, 0]), []
    for text in TEXTS:
        given = TOKENIZER(text, "about", return_tensors="pt")
        firsts.append(model.bert(**{k: v[:, :-1] for k, v in given.items()})[0][0, 0])
    head = torch.nn.functional.cross_entropy(
        torch.stack(firsts) @ weight.T + bias, labels, reduction="sum"
    )
    wanted = head - expected(model, generated)[range(4), labels].sum()
    assert scorer.loss(scorer(encode(ROWS)), labels).item() == pytest.approx(
        wanted.item(), rel=1e-4
    )


def test_the_hinge_loss_sums_over_wrong_labels_and_is_only_for_several_tokens():
    scores, label = torch.tensor([[-1.0, -1.5, -4.0, -0.5, ABSENT]]), torch.tensor([0])
    assert setup("max_first")[2].loss(scores, label) == pytest.approx(0.5 + 0 + 1.5)
    assert setup("max_first", {"a": ["cat"], "b": ["axe"]})[2].loss_name == "ce"


@pytest.mark.parametrize(("decoding", "score"), [("parallel", parallel), ("max_first", max_first)])
def test_each_row_scores_its_own_candidates(decoding, score):
    own = [["cat", "old dog", "a big axe"], ["pear", "plum"], ["a saw", "my saw"], ["a dog", "cat"]]
    rows = [replace(row, candidates=each) for row, each in zip(ROWS, own, strict=True)]
    model, encode, scorer = setup(decoding, {"1": [], "2": [], "3": []}, answers="listed")
    for found, text, each in zip(scorer.score(encode(rows)), TEXTS, own, strict=True):
        wanted = [score(model, text, word).item() for word in each] + [ABSENT] * (3 - len(each))
        assert found == pytest.approx(wanted, abs=1e-4)


def test_a_rows_language_picks_its_words():
    plain, german = {"a": ["cat"], "b": ["axe"]}, {"a": ["old dog"], "b": ["saw"]}
    rows = [replace(row, language=x) for row, x in zip(ROWS, ["de", "it", "de", ""], strict=True)]
    model, encode, scorer = setup("parallel", plain, languages={"de": german})
    for found, row in zip(scorer.score(encode(rows)), rows, strict=True):
        words = german if row.language == "de" else plain
        wanted = [parallel(model, row.fields["text"], word).item() for [word] in words.values()]
        assert found == pytest.approx(wanted, abs=1e-4)


def test_a_match_is_what_the_model_writes():
    model = build("bert")
    with torch.no_grad():
        model.cls.predictions.bias[ids_of("cat")] = 100
    _, encode, scorer = setup("parallel", {"no": [], "yes": ["{noun}"]}, model, answers="match")
    rows = [replace(ROWS[0], candidates=[noun]) for noun in ("cat", "the cat", "dog", "the dog")]
    assert scorer.score(encode(rows)).argmax(axis=1).tolist() == [1, 1, 0, 0]
    assert not matches("the cat", "the dog")
    assert not matches(".", "the dog")


@pytest.mark.skipif(Runtime.choose().device == CPU, reason="needs a GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("auto", 0.1)])
@pytest.mark.parametrize("decoding", ["parallel", "max_first", "constrained", "joint"])
def test_a_gpu_decodes_as_the_cpu_does(decoding, precision, tolerance):
    _, encode, plain = setup(decoding)
    gpu = setup(decoding, runtime=Runtime.choose(precision))[2]
    assert gpu.score(encode(ROWS)) == pytest.approx(plain.score(encode(ROWS)), abs=tolerance)
