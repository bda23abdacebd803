"""What `pet check` finds out about a task, without training."""

from collections import Counter, defaultdict
from typing import Any

from pet.data.dataset import Dataset
from pet.data.splits import Splits
from pet.example import Example
from pet.text.encoding import Encoder
from pet.text.tokens import shortened
from pet.text.verbalizer import PatternEncoder

_SAMPLE_ROWS = 500


def describe_rows(data: Dataset) -> dict[str, Any]:
    """Count the labels, the duplicates, the conflicts and the overlap with the test set."""
    unlabeled, test = data.unlabeled or [], data.test or []
    labeled, held_out = data.labeled + data.reviewed, {row.identity for row in test}
    counts = Counter(label for row in labeled for label in row.own_labels)
    copies: dict[bytes, list[Example]] = defaultdict(list)
    for row in labeled + unlabeled:
        copies[row.identity].append(row)
    return {
        "labels": {label: counts[label] for label in data.labels},
        "rows": {"labeled": len(labeled), "unlabeled": len(unlabeled), "test": len(test)},
        "duplicates": sum(len(rows) - 1 for rows in copies.values()),
        "conflicts": [
            {str(row.line): row.label for row in rows if row.label}
            for rows in copies.values()
            if len({row.label for row in rows} - {None}) > 1
        ],
        "test_overlap": sum(len(copies[identity]) for identity in held_out & copies.keys()),
    }


def _sample(splits: Splits) -> list[Example]:
    return (splits.labeled[:_SAMPLE_ROWS] + splits.unlabeled[:_SAMPLE_ROWS])[:_SAMPLE_ROWS]


def shortened_share(splits: Splits, encoder: Encoder) -> float:
    """Return the share of texts that a sequence classifier with this encoder would cut."""
    rows = _sample(splits)
    return sum(map(shortened, encoder.encode_joined(splits.segments, rows))) / len(rows)


def describe_patterns(splits: Splits, encoders: list[PatternEncoder]) -> dict[str, Any]:
    """Show each pattern as the model will see it. This needs the tokenizer, but no weights."""
    rows = _sample(splits)
    found = {}
    for encode in encoders:
        pattern, spell = encode.pattern, encode.encoder.tokenize_words
        words = pattern.words_for(rows[0])
        found[pattern.name] = {
            "template": pattern.source,
            "filled": {
                label: pattern.template.preview(rows[0].fields, own[0])
                for label, own in words.items()
                if own
            },
            "tokens": {
                label: [
                    [f" {word}"[start:end].strip() for _, start, end in triples]
                    for word, triples in zip(own, spell(own), strict=True)
                ]
                for label, own in words.items()
            },
            "truncated": sum(map(shortened, encode(rows))) / len(rows),
        }
    return found
