from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from pet.data.grid import Layout
from pet.data.reading import read_records
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.files import publishing
from pet.values.lines import printable

_CHECKED_ROWS = 200


def export(
    model: Annotated[Path, typer.Argument(help="A classifier's folder.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")] = Path("onnx"),
    data: Annotated[Path | None, typer.Option(help="Texts to compare the models on.")] = None,
) -> None:
    """Write the classifier as ONNX, in fp32 and int8, and check both against it."""
    from pet import Classifier
    from pet.neural import export as onnx
    from pet.neural.student import Student

    classifier = Classifier.load(model)
    student, schema = classifier.model, classifier.schema
    if not isinstance(student, Student):
        raise PetError(
            f"{model} is an ensemble, and only one network can be exported. Train again with "
            "distill.model set to auto."
        )
    ours = {onnx.FP32, onnx.INT8, "config.json", "tokenizer.json", "tokenizer_config.json"}
    held = {path.name for path in out.iterdir()} if out.exists() else set()
    if held and held != ours:
        raise PetError(f"{out} holds other files, which exporting would replace. Choose another.")
    if data:
        records = islice(read_records(data, Layout(classifier.fields)), _CHECKED_ROWS)
        rows, kind = classifier.examples([record for _, record in records]), f"texts of {data}"
    else:
        frames = ("{}", "This is about {}.", "I have a question, and it concerns {}. " * 20)
        texts = [frame.format(label) for label in classifier.labels[:50] for frame in frames]
        own = classifier.labels[: 2 if schema.listed else len(schema.candidates)]
        rows = [Example("", dict.fromkeys(schema.fields, text), candidates=own) for text in texts]
        kind = "texts made from the labels (--data compares on yours)"
    if not rows:
        raise PetError(f"{data} holds no rows to compare the models on.")
    with publishing(out) as draft:
        draft.mkdir()
        agreements = onnx.export(student, draft, rows, schema.width(rows, classifier.labels))
    print(printable(f"Against the torch model, on {len(rows)} {kind}:"))
    for name, found in agreements.items():
        print(
            f"  {out / name} ({(out / name).stat().st_size / 1e6:.0f} MB): the same label for "
            f"{found.same_label:.1%}, probabilities within {found.largest_gap:.1g}"
        )
