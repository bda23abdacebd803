"""Label Studio's export, whose tasks become plain records."""

from pet.data.formats.grid import Layout, Record, Records
from pet.errors import PetError, listing


def _answers(annotations: list[object]) -> dict[str, set[tuple[str, ...]]]:
    """Return the choices that annotators made for each question. Ground truth outranks others."""
    done = [a for a in annotations if isinstance(a, dict) and not a.get("was_cancelled")]
    answers: dict[str, set[tuple[str, ...]]] = {}
    for annotation in [a for a in done if a.get("ground_truth")] or done:
        results = annotation.get("result")
        for result in results if isinstance(results, list) else []:
            match result:
                case {"from_name": str(question), "value": {"choices": list(choices)}} if choices:
                    answers.setdefault(question, set()).add(tuple(sorted(map(str, choices))))
    return answers


def flattened(records: Records, source: str, layout: Layout) -> Records:
    """Give each task as its id, its data and its `label`. Other records pass unchanged.

    The label is the list of choices, or None if there is no annotation. Where a project asks
    several questions, the name of the one that is wanted takes the place of `label`.
    """
    questions: dict[str, None] = {}
    for number, task in records:
        data, annotations = task.get("data"), task.get("annotations")
        if layout.nested or not (isinstance(data, dict) and isinstance(annotations, list)):
            yield number, task
            continue
        answers = _answers(annotations)
        questions |= dict.fromkeys(answers)
        name = next((name for name in questions if name in layout.wanted), "label")
        given = answers.get(name if name in questions else next(iter(questions), ""), set())
        if name in layout.wanted and name not in questions and len(questions) > 1:
            raise PetError(
                f"{source} answers several questions: {listing(questions)}. Name one with --label "
                "(data.label_column in a task)."
            )
        if name in layout.wanted and len(given) > 1:
            raise PetError(
                f"{source}, row {number}, has annotations that disagree. Mark one as ground "
                "truth, or delete the others."
            )
        record: Record = {"id": task.get("id")}
        for key, value in data.items():
            longer = f"data.{key}"
            record[longer if key == name or longer in layout.wanted else key] = value
        yield number, record | {name: list(given.pop()) if len(given) == 1 else None}
