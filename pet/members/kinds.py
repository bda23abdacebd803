"""The kinds of member that a run builds, in the order in which it trains them."""

from typing import Any

from pet.members.base import Member
from pet.members.cloze import ClozeMember
from pet.members.linear import EmbeddingMember, WordsMember

KINDS: dict[str, type[Member[Any]]] = {
    kind.kind: kind for kind in (EmbeddingMember, WordsMember, ClozeMember)
}
"""Each kind by its name. A program adds its own with `KINDS[MyMember.kind] = MyMember`."""
