"""Score each generation and the saved classifier. No other step reads a test label."""

from typing import Any

from pet.neural.classifier import Classifier
from pet.numeric.metrics import accuracy, classification_report
from pet.steps.merge import Ensemble
from pet.steps.workspace import Workspace
from pet.values.files import write_json
from pet.values.logits import Logits
from pet.values.observer import Observer
from pet.values.params import Params

_AGREEMENT_ROWS = 500


def evaluate(workspace: Workspace, params: Params, observer: Observer) -> None:
    test = workspace.examples("test")
    truth = [row.label for row in test]
    generations = workspace.generations()
    monitored = len(generations[0][0].monitor.ids)  # The monitor rows are the first test rows.
    metrics: dict[str, Any] = {"accuracy": None, "macro_f1": None}
    classifier = Classifier.load(workspace.classifier)
    if test:
        logits, shortened = classifier.score(test)
        if shortened:
            observer.note(f"Shortened {shortened} test text(s) to fit max_length.")
        table = Logits([row.id for row in test], classifier.labels, logits)
        metrics = classification_report(table, truth)
        if monitored:
            metrics["monitor_accuracy"] = accuracy(table.head(monitored), truth[:monitored])
    else:
        teacher, rows = Logits.load(workspace.teacher), workspace.pool()[:_AGREEMENT_ROWS]
        pairs = zip(classifier.predict([r.fields for r in rows]), teacher.predictions, strict=False)
        metrics["teacher_agreement"] = sum(ours == theirs for ours, theirs in pairs) / len(rows)
    if workspace.examples("gold"):
        metrics["untrained_accuracy"] = {member.pattern: member.weight for member in generations[0]}
    metrics["rows"] = {
        "labeled": len(workspace.examples("gold")),
        "unlabeled": len(workspace.examples("pool")),
        "test": len(test),
        "monitor": monitored,
    }
    metrics["generations"] = {}
    for number, members in enumerate(generations):
        entry: dict[str, Any] = {"examples": max(member.examples for member in members)}
        if monitored:
            entry["accuracy"] = accuracy(Ensemble(members, params.merge).monitor, truth[:monitored])
            entry["members"] = {
                member.name: accuracy(Ensemble([member], params.merge).monitor, truth[:monitored])
                for member in members
            }
        metrics["generations"][str(number)] = entry
    write_json(workspace.metrics, metrics)
