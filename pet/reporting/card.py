"""The model card in a classifier's folder. It holds none of the training texts."""

import json
from typing import Any

from pet.config.schema import Schema

_CARD = """\
---
{library}pipeline_tag: text-classification
tags: [pet, few-shot]
---

# Few-shot text classifier

Trained by pet-fewshot on {labeled} labelled and {unlabeled} unlabelled texts: {what}.

```json
{facts}
```

## Use

{use}

## Limits

It has no answer for a text that fits no label. It carries the biases of its base model and its
teachers, and the base model's licence applies. Its accuracy is in its run's `metrics.json`, and
holds only for texts like those of the run.

`inference.json` lets `pet predict` and `pet.Classifier.load` predict faster, and give no label to
gibberish. It holds hashes of those words of the base model's vocabulary that occur in at least
one in a hundred training texts. The classifier works without that file.
"""
_STUDENT = """\
```python
from transformers import pipeline

classify = pipeline("text-classification", "path/to/this/folder", truncation=True)
classify({example})
```

Build each text from its list of fields under `input`: strip each field, and join those that are
not empty with one space. An input is cut to `max_length` tokens. `pet predict` and
`pet.Classifier.load` do the same from a row's columns."""
_CANDIDATES = """

`text_pair` is a candidate. With several, score each one and take the highest."""
_MULTI_LABEL = """

A text may have several labels or none. Pass `top_k=None`, and take each label whose score reaches
`pet.threshold` in config.json."""
_DERIVED = """

The fields under `derive` are made from the row's columns, as in a task file."""
_ENSEMBLE = """\
Open it with `pet predict` or `pet.Classifier.load`. Plain transformers cannot run an ensemble.

The folder holds no training text. If the member `common words` is part of the ensemble,
config.json lists the commonest words of the unlabelled texts. In a small set of texts, that may be
every word, including names."""


def model_card(
    labels: list[str],
    schema: Schema,
    segments: list[list[str]] | None,
    max_length: int,
    origin: dict[str, Any],
) -> str:
    """Return the card as Markdown. `segments` is None for an ensemble."""
    facts: dict[str, Any] = {"labels": labels, "input": schema.columns}
    what, use = "an ensemble of language models (PET)", _ENSEMBLE
    if segments:
        facts["input"] = dict(zip(("text", "text_pair"), segments, strict=False))
        example = '{"text": "First", "text_pair": "Second"}' if segments[1:] else '"A text"'
        what += "\nlabelled the texts, and this model was distilled from it"
        use = _STUDENT.format(example=example)
        use += _CANDIDATES if schema.candidates else ""
        use += _DERIVED if schema.derive else ""
        use += _MULTI_LABEL if schema.multi_label else ""
    facts |= schema.model_dump(include={"candidates", "derive"}, exclude_defaults=True)
    facts |= {"max_length": max_length, "base_model": origin["base_model"]}
    # Inside a fenced block, and escaped as JSON, no label can become markup.
    return _CARD.format(
        library="library_name: transformers\n" if segments else "",
        labeled=int(origin["labeled"]),
        unlabeled=int(origin["unlabeled"]),
        what=what,
        facts=json.dumps(facts, indent=2, ensure_ascii=False).replace("<", "\\u003c"),
        use=use,
    )
