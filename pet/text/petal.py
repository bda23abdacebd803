"""Finding label words (PETAL: Schick, Schmid and Schütze, 2020)."""

from collections.abc import Callable

import numpy as np

from pet.arrays import Floats

_CANDIDATES = 1000


def best_words(
    sums: Floats, counts: Floats, usable: Callable[[int], bool], most: int
) -> list[list[int]]:
    """Return up to `most` token ids for each label, best first. No token goes to two labels.

    `sums` is [labels, vocabulary]: each token's log-odds at the blank, summed over a label's rows.
    `counts` is [labels], the numbers of those rows. Of its most likely tokens, a label keeps those
    with the highest likelihood ratio against the other labels' rows.
    """
    own = sums / counts[:, None]
    ratios = own - (sums.sum(axis=0) - sums) / (counts.sum() - counts)[:, None]
    queues = []
    for likelihood, ratio in zip(own, ratios, strict=True):
        likeliest = np.argsort(-likelihood, kind="stable")[:_CANDIDATES]
        queues.append(iter(likeliest[np.argsort(-ratio[likeliest], kind="stable")].tolist()))
    found: list[list[int]] = [[] for _ in queues]
    taken: set[int] = set()
    for turn in range(most):  # In turns, so that no label is left without a word.
        for label, queue in enumerate(queues):
            token = next((each for each in queue if each not in taken and usable(each)), None)
            if token is not None and (not turn or ratios[label, token] > 0):
                taken.add(token)
                found[label].append(token)
    return found
