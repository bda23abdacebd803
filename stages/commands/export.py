"""`pet export` writes a classifier as ONNX."""

import logging
import shutil
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from pet.config.schema import Schema
from pet.data.formats.grid import Layout
from pet.data.formats.reading import read_records
from pet.errors import PetError
from pet.example import Example
from pet.inference.folder import EXPORTED_WEIGHTS, WEIGHTS, is_export
from pet.runtime.ownership import replacing, require_replaceable

from ..options import Encoding, Force, Sheet
from ..terminal import print_lines

_CHECKED_ROWS = 200


def _sample_rows(schema: Schema, labels: list[str]) -> list[Example]:
    """Make short and long texts from the labels."""
    texts = [
        text
        for word in labels[:50]
        for text in (word, f"This is about {word}.", f"My question concerns {word}. " * 20)
    ]
    candidates = labels[: 2 if schema.listed else len(schema.candidates)]
    return [Example("", dict.fromkeys(schema.fields, x), candidates=candidates) for x in texts]


def export(
    model: Annotated[Path, typer.Argument(help="A classifier's folder.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")] = Path("onnx"),
    data: Annotated[Path | None, typer.Option(help="Texts to compare the models on.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    force: Force = False,
) -> None:
    """Write the classifier as ONNX, in fp32 and int8, and check both against it."""
    require_replaceable(out, force, "onnx", [model, *filter(None, [data])])
    if is_export(model):
        raise PetError(f"{model} is an export already. Give the classifier that it was made from.")
    from pet import Classifier
    from pet.inference.student import BaseStudent
    from pet.models import export as onnx
    from pet.models.defaults import ENGLISH
    from pet.models.student import Student

    # The exporter warns of much that does not concern a user, such as a missing torchvision.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    classifier = Classifier.load(model)
    student, schema, labels = classifier.model, classifier.schema, classifier.labels
    if not isinstance(student, BaseStudent):
        raise PetError(
            f"{model} is an ensemble, and only one network can be exported. Train again with "
            f"distill.model set to a model's name, such as {ENGLISH} for English."
        )
    if not isinstance(student, Student):
        student = Student.load(model, student.segments, student.max_length)
    if data:
        layout = Layout(classifier.fields, encoding=encoding, sheet=sheet)
        records = islice(read_records(data, layout), _CHECKED_ROWS)
        rows, kind = classifier.examples([record for _, record in records]), f"texts of {data}"
    else:
        rows, kind = _sample_rows(schema, labels), "sample texts (--data compares on yours)"
    if not rows:
        raise PetError(f"{data} holds no rows to compare the models on.")
    with replacing(out, force, "onnx") as draft:
        draft.mkdir()
        agreements = onnx.export(student, draft, rows, classifier.space, classifier.threshold)
        if classifier.profile.blueprint:  # From these, `pet predict` builds its fast path.
            shutil.copyfile(model / WEIGHTS, draft / EXPORTED_WEIGHTS)
        classifier.profile.save(draft)
    print_lines(f"Against the torch model, on {len(rows)} {kind}:")
    for name, found in agreements.items():
        print_lines(
            f"  {out / name} ({(out / name).stat().st_size / 1e6:.0f} MB): the same label for "
            f"{found.same_label:.1%}, probabilities within {found.largest_gap:.1g}"
        )
