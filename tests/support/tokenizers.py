"""Real tokenizers of each kind."""

from transformers import AutoTokenizer

from pet.text.encoding import Encoder

ROBERTA, BERT = "FacebookAI/roberta-base", "google-bert/bert-base-uncased"

XLMR, CHINESE = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-chinese"


def encoder(name, length=128):
    return Encoder(AutoTokenizer.from_pretrained(name), length)
