"""The kinds of member that a run builds, in the order in which it trains them."""

from typing import Any

from pet.members.base import Member
from pet.members.cloze import ClozeMember
from pet.members.embedding import EmbeddingMember
from pet.members.instruction import InstructionMember
from pet.members.weak import WeakLabelMember
from pet.members.words import WordsMember

BUILT_IN = (EmbeddingMember, InstructionMember, WordsMember, WeakLabelMember, ClozeMember)
KINDS: dict[str, type[Member[Any]]] = {kind.kind: kind for kind in BUILT_IN}
"""Each kind by its name. A program adds its own with `KINDS[MyMember.kind] = MyMember`."""
