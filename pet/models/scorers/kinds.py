"""Which scorer a pattern's members use."""

from pet.models.network import MaskedLm
from pet.models.scorers.cloze import Cloze, Match, MaxFirst
from pet.models.scorers.generative import Constrained, Free, Joint
from pet.text.verbalizer import PatternEncoder

_GENERATIVE: dict[object, type[Cloze]] = {"free": Free, "constrained": Constrained, "joint": Joint}


def scorer_for(encode: PatternEncoder, network: MaskedLm, labels: int) -> Cloze:
    """Return the scorer that the pattern's decoding and label words call for."""
    pattern = encode.pattern
    if pattern.matching is not None:
        return Match(network, pattern.matching, encode.encoder.tokenizer)
    if pattern.generates:
        return _GENERATIVE[pattern.decoding](network, labels)
    # With single tokens there is nothing to decode, and the published loss is the cross-entropy.
    if pattern.decoding == "max_first" and not encode.one_token:
        return MaxFirst(network, labels)
    return Cloze(network, labels, encode.one_pass)
