"""What `pet check` finds out about a task, without training."""

from collections import Counter, defaultdict
from typing import Any

from pet.config.params import Params
from pet.data.dataset import Dataset
from pet.data.example import Example
from pet.data.splits import shuffled
from pet.members.base import Member
from pet.reporting.metrics import accuracy, truth_for
from pet.runtime.observer import Observer
from pet.steps.merged import Ensemble
from pet.steps.workspace import Workspace
from pet.text.tokens import shortened
from pet.text.verbalizer import PatternEncoder

_SAMPLE_ROWS = 500
_SCORED_ROWS = 200


def survey_rows(data: Dataset) -> dict[str, Any]:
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


def survey_patterns(workspace: Workspace, encoders: list[PatternEncoder]) -> dict[str, Any]:
    """Each pattern as the model will see it. Needs the tokenizer, but no weights."""
    rows = (workspace.examples("gold")[:_SAMPLE_ROWS] + workspace.examples("pool"))[:_SAMPLE_ROWS]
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


def survey_zero_shot(data: Dataset, params: Params, observer: Observer) -> dict[str, Any]:
    """The untrained patterns' accuracy on labelled rows. Test rows stay out of this choice."""
    from pet.steps.zero_shot import ZeroShot

    held_out = {row.identity for row in data.test or []}
    rows = shuffled((row for row in data.labeled if row.identity not in held_out), params.seed)
    rows = rows[:_SCORED_ROWS]
    if not rows:
        return {}
    # Where labelled rows are few, unlabelled ones help to estimate the bias.
    pool = rows + shuffled(data.unlabeled or [], params.seed)[: _SCORED_ROWS - len(rows)]
    model = ZeroShot(data.task.resolve(data.labels, params.patterns), pool, params, observer)

    def score(members: list[Member]) -> float:
        table = Ensemble(members, params.merge).pool.head(len(rows))
        return accuracy(table, truth_for(table, rows))

    alone = {member.pattern: score([member]) for member in model.members}
    return {"rows": len(rows), "merged": score(model.members), "patterns": alone}
