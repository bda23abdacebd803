"""Real tokenizers of each kind."""

from functools import cache

from transformers import AutoTokenizer

from pet.text.encoding import Encoder

ROBERTA, BERT = "FacebookAI/roberta-base", "google-bert/bert-base-uncased"

XLMR, CHINESE = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-chinese"


@cache
def _tokenizer(name):
    return AutoTokenizer.from_pretrained(name)


def encoder(name, length=128):
    return Encoder(_tokenizer(name), length)
