"""Training one generation of members."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from pet.data.splits import ROLES
from pet.ensemble.outputs import MemberOutput
from pet.members.base import Context, Member
from pet.members.cloze import ClozeMember
from pet.members.instruction import InstructionMember
from pet.members.kinds import KINDS
from pet.members.linear import LinearMember
from pet.members.runner import Fit, PseudoLabels, Runner, trained
from pet.runtime.hashing import derive_seed

Labeler = Callable[[tuple[str, int]], PseudoLabels]
"""Gives the pseudo-labels for the member of this name and repetition."""


def no_labels(member: tuple[str, int]) -> PseudoLabels:
    """Give no pseudo-labels, as in generation 0."""
    return {}


def build_members(context: Context) -> Iterator[Member[Any]]:
    """Yield the run's untrained members, each built only when it is asked for."""
    return (member for kind in KINDS.values() for member in kind.build(context))


def linear_members(context: Context) -> Iterator[Member[Any]]:
    """Yield those of the members that are a head on fixed features, and take no time to fit."""
    kinds = (kind for kind in KINDS.values() if issubclass(kind, LinearMember))
    return (member for kind in kinds for member in kind.build(context))


def fits_of(
    members: Iterable[Member[Any]],
    context: Context,
    generation: int = 0,
    labeler: Labeler = no_labels,
    repetitions: int = 1,
    title: str = "",
) -> Iterator[Fit]:
    """Yield a fit for each member and repetition. `title` names fits of no generation."""
    for member in members:
        runner = Runner(member, context)
        for repetition in range(1 if member.closed_form else repetitions):
            name = member.name if member.closed_form else f"{member.name}-{repetition}"
            yield Fit(
                runner,
                f"{title or f'generation {generation}'}, {name}",
                derive_seed(context.params.seed, generation, member.name, repetition),
                labeler((member.name, repetition)),
                {"generation": generation, "repetition": repetition},
            )


def output_of(runner: Runner, fit: Fit | None = None) -> MemberOutput:
    """Score every set of rows with a fit, or with the untrained member."""
    member = runner.member
    # These need the pretrained weights, which are still loaded before the first fit.
    accuracy, out_of_fold = runner.zero_shot_accuracy, runner.out_of_fold_logits
    first = fit and not (fit.described["generation"] or fit.described["repetition"])
    roles = ROLES[:2] if first and runner.splits.space.has_classes else ()
    head_inputs = {str(role): runner.head_inputs(role) for role in roles}
    logits = {str(role): runner.logits(role, fit) for role in ROLES}
    return MemberOutput(
        group=member.name,
        repetition=fit.described["repetition"] if fit else 0,
        logits=logits,
        out_of_fold=out_of_fold,
        head_inputs=head_inputs,
        zero_shot_accuracy=accuracy,
        reports_zero_shot=member.reports_zero_shot,
        has_class_bias=member.has_class_bias,
        examples=fit.examples if fit else 0,
        training=fit.record if fit else None,
        models={checkpoint.name: checkpoint.published for checkpoint in member.checkpoints},
    )


def zero_shot_outputs(context: Context) -> list[MemberOutput]:
    """Score the context's rows with each untrained pattern, and with any instruction model."""
    asked = islice(InstructionMember.build(context), 1)  # Untrained, its members answer alike.
    return [output_of(Runner(x, context)) for x in chain(ClozeMember.untrained(context), asked)]


def train_members(
    fits: Iterable[Fit], advance: Callable[[int], None] = lambda count: None
) -> list[tuple[MemberOutput, PseudoLabels]]:
    """Train the fits, and return each one's output with what it was taught, in their order."""
    done = {}
    for index, fit in trained(fits):
        done[index] = output_of(fit.runner, fit), fit.pseudo_labels
        advance(0 if fit.runner.member.closed_form else 1)
    return [done[index] for index in sorted(done)]
