import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from pet.values.reading import read_examples

from .terminal import Terminal

_ROWS_AT_ONCE = 2048


def predict(
    model: Annotated[Path, typer.Argument(help="A classifier's folder.")],
    file: Annotated[Path, typer.Argument(help="The texts, as JSON Lines.")],
) -> None:
    """Print each row's label and probabilities as a line of JSON, in the file's order."""
    from pet.neural.classifier import Classifier
    from pet.values.logits import softmax

    classifier, shortened = Classifier.load(model), 0
    rows = read_examples(file, "input", classifier.fields)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        examples = classifier.encode([row.fields for row in chunk])
        shortened += sum(tokens.truncated for (tokens,) in examples)
        for shares in softmax(classifier.logits(examples)):
            probabilities = dict(zip(classifier.labels, shares.tolist(), strict=True))
            label = classifier.labels[shares.argmax()]
            print(json.dumps({"label": label, "probabilities": probabilities}, ensure_ascii=False))
    if shortened:
        Terminal().note(f"Shortened {shortened} text(s) to {classifier.encoder.max_length} tokens.")
