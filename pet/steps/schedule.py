"""Decide each generation's size, in a file of its own so that one more reruns no other."""

from pet.config.params import MAX_GENERATIONS, Params
from pet.ensemble.ipet import generation_sizes
from pet.errors import PetError
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.lineup import has_embeddings
from pet.steps.workspace import Workspace


def planned_sizes(workspace: Workspace, params: Params) -> list[int]:
    """The sizes before the pool caps them; none without a pool."""
    if not workspace.examples("pool"):
        return []
    sizes = generation_sizes(len(workspace.examples("gold")), params.ipet)
    if sizes and workspace.patterns()[0].answers == "match":
        if params.ipet.generations == "auto":
            return []
        raise PetError(
            "iPET does not apply where members learn to write one candidate: a text that they "
            "reject has nothing to teach. Set ipet.generations to 0."
        )
    alone = len(workspace.patterns()) * params.repetitions == 1
    if sizes and alone and not has_embeddings(workspace, params):
        raise PetError(
            "iPET needs another member to teach each one, but there is one pattern and one "
            "repetition. Add a pattern, raise repetitions, or set ipet.generations to 0."
        )
    return sizes


def schedule(workspace: Workspace, params: Params, observer: Observer) -> None:
    pool = len(workspace.examples("pool"))
    most = len(workspace.examples("gold")) + pool
    sizes = planned_sizes(workspace, params)
    if not pool and params.ipet.generations:
        observer.note("iPET is skipped, as there is no unlabelled pool to draw from.")
    for number, size in enumerate(sizes, 1):
        capped = f", capped from {size} by the pool's size" if size > most else ""
        observer.note(f"Generation {number} trains on {min(size, most)} examples{capped}.")
    with atomic_write(workspace.schedule) as folder:
        for index in range(MAX_GENERATIONS):
            planned = min(sizes[index], most) if index < len(sizes) else None
            write_json(folder / f"{index + 1}.json", planned)
