"""What the labelling page shows, as JSON."""

from collections import Counter
from typing import Any

from pet.example import Origin
from pet.labelling.advice import Progress
from pet.labelling.background import Background
from pet.labelling.session import Session
from pet.reporting.verdict import judge

Json = dict[str, Any]
_SHOWN_CHARACTERS = 20_000


def card(session: Session, key: str, reason: str, origin: Origin) -> Json:
    """Return a text with its labels in the order to offer them. A random one has no suggestion."""
    corpus, now, advice = session.corpus, session.labelled(), session.advice
    row = now.rows.get(key, corpus.rows[key])
    likeliest = {} if reason == "random" else advice.likeliest(key)
    likeliest = {label: chance for label, chance in likeliest.items() if label in now.labels}
    fields = row.fields | corpus.task.row_schema.candidate_cells(row)
    return {
        "id": key,
        "reason": reason,
        "origin": origin,
        "fields": [
            {"name": name, "text": text[:_SHOWN_CHARACTERS], "cut": len(text) > _SHOWN_CHARACTERS}
            for name, text in fields.items()
            if text
        ],
        "labels": row.own_labels if key in now.rows else None,
        "likeliest": list(likeliest.items()),
        "suggested": [x for x in advice.suggested(key, corpus.multi_label) if x in likeliest],
    }


def listed(session: Session, keys: list[str], suggest: bool) -> list[Json]:
    """Return the lines of a list of texts."""
    corpus, now = session.corpus, session.labelled()
    return [
        {
            "id": key,
            "text": corpus.rows[key].excerpt,
            "labels": now.rows[key].own_labels if key in now.rows else None,
            "skipped": key in now.closed and key not in now.rows,
            "suggested": session.advice.suggested(key, corpus.multi_label) if suggest else None,
        }
        for key in keys
    ]


def _estimate(progress: Progress | None, history: dict[int, Progress]) -> Json | None:
    if not (progress and progress.estimate.accuracy):
        return None
    return {
        "accuracy": progress.estimate.accuracy,
        "grade": judge(progress.estimate, progress.labelled)["grade"],
        "history": [[n, *x.estimate.accuracy] for n, x in history.items() if x.estimate.accuracy],
        "recent": progress.recent,
        "changed": progress.changed,
        "settled": progress.settled,
    }


def state(background: Background) -> Json:
    """Return everything on the page that changes."""
    session, progress, status = background.session, background.progress, background.status
    corpus, now, question = session.corpus, session.labelled(), session.question()
    counts = Counter(label for row in now.rows.values() for label in row.own_labels)
    shares = dict(zip(progress.labels, progress.estimate.shares, strict=True)) if progress else {}
    last = now.answers[-1] if now.answers else None
    return {
        "card": question and card(session, question.key, question.reason, question.origin),
        "labels": [
            {
                "name": label,
                "description": corpus.task.descriptions.get(label),
                "count": counts[label],
                "share": shares.get(label),
            }
            for label in now.labels
        ],
        "answers": len(now.answers),
        "last": last and {"text": corpus.rows[last.text_id].excerpt, "labels": last.labels},
        "labelled": len(now.rows),
        "texts": len(corpus.rows),
        "suspects": len(session.suspects()),
        "estimate": _estimate(progress, background.history),
        "reading": status and {"title": status.title, "done": status.done},
        "problems": [
            f"{job.capitalize()} failed. {x}" for job, x in [*background.problems.items()]
        ],
    }
