"""The model card in a classifier's folder. It holds none of the training texts."""

import json
from typing import Any

_CARD = """\
---
library_name: transformers
pipeline_tag: text-classification
tags: [pet, few-shot]
---

# Few-shot text classifier

Trained by pet-fewshot on {labeled} labelled and {unlabeled} unlabelled texts: an ensemble of
masked language models (PET) labelled the texts, and this model was distilled from it.

```json
{facts}
```

## Use

```python
from transformers import pipeline

classify = pipeline("text-classification", "path/to/this/folder", truncation=True)
classify({example})
```

Build each text from its list of fields under `input`: strip each field, and join those that are
not empty with one space. An input is cut to `max_length` tokens. `pet predict` and
`pet.Classifier.load` do the same from a row's columns.

## Limits

It always answers with one of the labels, even for a text that fits none. It carries the biases
of its base model and its teachers, and the base model's licence applies. Its accuracy, if the run
had test rows, is in that run's `metrics.json`, and holds only for texts like those.
"""


def model_card(
    labels: list[str], segments: list[list[str]], max_length: int, origin: dict[str, Any]
) -> str:
    facts = {
        "labels": labels,
        "input": dict(zip(("text", "text_pair"), segments, strict=False)),
        "max_length": max_length,
        "base_model": origin["base_model"],
    }
    # Inside a fenced block, and escaped as JSON, no label can become markup.
    return _CARD.format(
        labeled=int(origin["labeled"]),
        unlabeled=int(origin["unlabeled"]),
        facts=json.dumps(facts, indent=2, ensure_ascii=False).replace("<", "\\u003c"),
        example='"A text"' if len(segments) == 1 else '{"text": "First", "text_pair": "Second"}',
    )
