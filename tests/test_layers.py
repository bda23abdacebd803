"""What each folder of the package may import."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from support.toy import ROOT

from pet.runtime.code import source_files

PACKAGE = ROOT / "pet"
SOURCES = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
LAYERS = [
    ("errors", "arrays", "example"),
    *[(name,) for name in ("runtime", "config", "data", "text", "ensemble", "inference")],
    *[(name,) for name in ("models", "training", "estimation", "members")],
    ("classifier", "reporting"),
    ("steps", "labelling"),
    ("api", "sklearn"),
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def level(path):
    return LEVELS[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]


def imports(path):
    """The modules that a file imports, wherever in the file it does so."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    return modules | {x.name for node in nodes if isinstance(node, ast.Import) for x in node.names}


def test_each_layer_imports_only_those_below_it():
    for path in SOURCES:
        assert [x for x in source_files(path) if level(x) > level(path)] == [], path


def test_there_is_no_import_circle():
    graph = {path: source_files(path) - {path} for path in SOURCES}
    assert set(TopologicalSorter(graph).static_order()) >= set(SOURCES)


def test_the_library_knows_no_tool_and_its_lower_layers_no_torch():
    for path in SOURCES:
        banned = {"dvc", "mlflow", "typer", "rich", "stages", "presets", "benchmarks"}
        if level(path) < LEVELS["models"] or path.parent.name == "reporting":
            banned |= {"torch", "transformers"}
        assert not {x.removeprefix("pet.").partition(".")[0] for x in imports(path)} & banned, path


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in [*SOURCES, *(ROOT / "stages").rglob("[!_]*.py")])
    assert max(sizes.values()) <= 16, sizes
