"""One model for the class prior, the labels' offsets and the expected accuracy.

The members' merged score `s` enters a logistic model, `p(y | s) = softmax(slope * s + bias)`, whose
mean over the pool is the class prior. A labelled row that was drawn at random has the likelihood
`p(y | s)`. One that was chosen for its label has the likelihood `p(y | s) / prior[y]`, as in a
case-control study. The model is fitted under each hypothesis about the sampling and about how even
the classes are, and the fits are averaged by their evidence. Sinkhorn offsets then give each label
its share of the answers.

The hypotheses are about the rows of the task's own files. `pet label` records how each of its rows
was found, so those have the same likelihood under all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, log_softmax, softmax

from pet.arrays import MIN_ROWS_PER_LABEL, TINY, Floats, Standardizer
from pet.config.choices import Sampling
from pet.example import Origin

CONCENTRATIONS = (0.5, 2.0, 20.0)
"""The shares are Dirichlet with one of these concentrations: skewed, uneven or nearly even."""
SLOPE = 2.0
"""The prior mean of the slope on standardized scores. The prior's standard deviation is 1."""
UNEVEN_CHOICE = 0.1
"""The prior odds that someone who chooses examples takes unequal numbers of the labels."""
SINKHORN_TEMPERATURE = 0.5
"""How softly a sure model's answers are counted, in standard deviations of the logits."""
SINKHORN_STEPS = 100
_FEW_LABELS = 20  # With so few, a label that the pool seems to lack is more likely to be absent.
_FEWEST_TEXTS = 0.05  # A label that has an example is expected to have more of the pool than this.
_SUM_AND_SECOND = np.array([[1, 1], [0, 1]])  # The slopes' prior is on these two.
FITTED_ROWS = 4000
"""More of the pool would cost time and change no share by as much as a point."""


@dataclass(frozen=True)
class PriorFit:
    """The map `merged @ mixing + offsets`, under which the answers follow the class prior."""

    mixing: Floats
    """[labels, labels]: it lets related labels, such as neighbouring ratings, share evidence."""
    offsets: Floats
    class_prior: Floats
    accuracy: float | None = None
    """The share of the pool that the model expects to get right, unless the pool is too small."""
    random_sample: float | None = None
    """The posterior probability that the examples are a random sample."""


def fit_class_prior(
    merged: Floats,
    out_of_fold: Floats,
    targets: Floats,
    sampling: Sampling,
    shares: Floats | None,
    origins: Sequence[Origin] = (),
) -> PriorFit:
    """Fit to the merged [pool, labels] logits, and the examples' out-of-fold logits and targets.

    `shares` is the [labels] class prior, if it is known. By default, all the examples come from
    the data, which `sampling` describes.
    """
    labels, standardize = targets.shape[1], Standardizer.of(merged)
    pool = standardize(merged[:: len(merged) // FITTED_ROWS + 1])
    out_of_fold = standardize(out_of_fold)
    missing = MIN_ROWS_PER_LABEL * labels - len(pool)
    if missing > len(out_of_fold):  # So few rows say nothing of the shares, or of a member's bias.
        prior = np.full(labels, 1 / labels) if shares is None else shares
        mixing = np.eye(labels) / standardize.deviation
        offsets = np.log(prior + TINY) / SLOPE - standardize.mean @ mixing
        return PriorFit(SLOPE * mixing, SLOPE * offsets, prior)
    if missing > 0:  # The examples make up for a small pool.
        pool = np.concatenate([pool, out_of_fold])

    # A member's score for a label varies more the more examples the label has, so that is undone.
    counts = targets.sum(axis=0) + TINY
    centring = np.eye(labels) - 1 / labels
    balance = centring @ np.diag(2 / (1 + counts / counts.mean())) @ centring
    pool, out_of_fold = pool @ balance, out_of_fold @ balance
    found = np.array(origins or ["data"] * len(targets), str)
    examples = _Examples(
        out_of_fold, targets, *(targets[found == x].sum(axis=0) for x in ("data", "searched"))
    )
    in_doubt = not len(found) or "data" in found
    fit = _average_fit(pool, examples, sampling if in_doubt else "random", shares)
    prior = fit.class_prior if shares is None else shares
    logits = pool @ fit.mixing + fit.bias
    shift = sinkhorn_offsets(logits, prior)
    answers = (logits + shift).argmax(axis=1)
    accuracy = float(softmax(logits, axis=1)[np.arange(len(pool)), answers].mean())
    mixing = balance @ fit.mixing / standardize.deviation
    offsets = fit.bias + shift - standardize.mean @ mixing
    return PriorFit(mixing, offsets, prior, accuracy, fit.random if in_doubt else None)


def sinkhorn_offsets(logits: Floats, shares: Floats) -> Floats:
    """Return what to add to calibrated [rows, labels] logits to give each label its share.

    An unsure model starves rare labels and the middle of a scale, so its answers are counted
    strictly. A sure one's counts are better than any estimate, so they are counted softly.
    """
    confidence = softmax(logits, axis=1).max(axis=1).mean()
    temperature = SINKHORN_TEMPERATURE * confidence * Standardizer.of(logits).deviation
    kernel = softmax(logits / temperature, axis=1) + 1e-100  # No label's column may underflow.
    scaling = np.ones(len(shares))
    for _ in range(SINKHORN_STEPS):
        scaling = (shares + TINY) * len(kernel) / (kernel.T @ (1 / (kernel @ scaling)))
    offsets: Floats = temperature * np.log(scaling)
    return offsets


@dataclass(frozen=True)
class _Examples:
    """The labelled rows, with each label's count among those that may have been chosen for it."""

    out_of_fold: Floats
    targets: Floats
    in_data: Floats
    searched: Floats


@dataclass(frozen=True)
class _Fit:
    """The logistic model `softmax(scores @ mixing + bias)` under one hypothesis, or on average."""

    mixing: Floats
    bias: Floats
    class_prior: Floats
    random: float
    log_evidence: float


def _average_fit(
    pool: Floats, examples: _Examples, sampling: Sampling, shares: Floats | None
) -> _Fit:
    """Average the fits under all hypotheses that the user left open (Bayesian model averaging)."""
    dirichlets: list[Floats] = [np.full(pool.shape[1], each) for each in CONCENTRATIONS]
    if shares is not None:
        dirichlets = [FITTED_ROWS * shares + TINY]
    designs = [True, False] if sampling == "auto" else [sampling == "random"]
    fits = [_fit(pool, examples, a, random) for a in dirichlets for random in designs]
    # If chosen examples score higher than all the pool, a fit gains without bound by giving their
    # labels no texts. That is an artefact of a finite pool, which is likely with many labels.
    seen = examples.targets.any(axis=0)
    sound = [x for x in fits if (len(pool) * x.class_prior[seen] > _FEWEST_TEXTS).all()]
    fits = sound if sound and pool.shape[1] > _FEW_LABELS else fits
    posterior = softmax([fit.log_evidence for fit in fits])
    return _Fit(
        mixing=np.tensordot(posterior, [fit.mixing for fit in fits], 1),
        bias=posterior @ [fit.bias for fit in fits],
        class_prior=posterior @ [fit.class_prior for fit in fits],
        random=float(posterior @ [fit.random for fit in fits]),
        log_evidence=np.nan,
    )


def _fit(pool: Floats, examples: _Examples, dirichlet: Floats, random: bool) -> _Fit:
    """Find the posterior mode under one hypothesis, and Laplace's approximation of its evidence.

    The parameters are two slopes and a bias for each label. The first slope acts on every direction
    of the scores, and the second on each in proportion to the pool's variance along it. Ratings
    vary along one direction, and the others hold mostly noise.
    """
    rows, labels = pool.shape
    targets = examples.targets
    scatter = pool.T @ pool + TINY * np.eye(labels)
    bases = np.array([np.eye(labels), scatter / np.linalg.norm(scatter, 2)])
    pool_terms, out_of_fold_terms = pool @ bases, examples.out_of_fold @ bases
    exponents = dirichlet - examples.searched - (0 if random else examples.in_data)
    start = np.concatenate([[SLOPE, 0], np.zeros(labels)])

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        slopes, bias = parameters[:2], parameters[2:]
        posterior = softmax(np.tensordot(slopes, pool_terms, 1) + bias, axis=1)
        prior = posterior.mean(axis=0) + 1e-100
        log_likelihoods = log_softmax(np.tensordot(slopes, out_of_fold_terms, 1) + bias, axis=1)
        drift = _SUM_AND_SECOND @ slopes - start[:2]
        loss = drift @ drift / 2 - np.vdot(targets, log_likelihoods) - exponents @ np.log(prior)
        pull = exponents / prior / rows
        # These are the derivatives by the pool's logits and by the examples' logits.
        by_pool = posterior * ((posterior @ pull)[:, None] - pull)
        by_example = np.exp(log_likelihoods) - targets
        by_slope = np.tensordot(pool_terms, by_pool) + np.tensordot(out_of_fold_terms, by_example)
        by_bias = by_pool.sum(axis=0) + by_example.sum(axis=0)
        return loss, np.concatenate([by_slope + drift @ _SUM_AND_SECOND, by_bias])

    # Positive slopes keep a few unlucky examples from turning the members' answers around.
    bounds = [(0.1, None), (0, None)] + [(None, None)] * labels
    mode = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    mixing, bias = np.tensordot(mode.x[:2], bases, 1), mode.x[2:]
    posterior = softmax(pool @ mixing + bias, axis=1).clip(TINY, 1 - TINY)
    prior = posterior.mean(axis=0)

    # The posterior's curvature in the log-shares is taken as a multiple of a multinomial's. An
    # example tells more about the shares when the scores leave less of its label unexplained.
    unexplained = (posterior * (1 - posterior)).mean() / (prior * (1 - prior)).mean()
    precision = len(targets) / unexplained + exponents.sum()
    log_volume = -(np.log(prior).sum() + (labels - 1) * np.log(precision)) / 2
    log_evidence = log_volume - mode.fun - _log_beta(dirichlet)
    if not random:
        log_evidence += _log_probability_of_choosing(examples.in_data)
    return _Fit(mixing, bias, prior, float(random), log_evidence)


def _log_probability_of_choosing(counts: Floats) -> float:
    """Return the log-probability that someone who picks examples by label picks this sequence."""
    if np.ptp(counts) <= 1:
        return float(gammaln(counts + 1).sum() - gammaln(counts.sum() + 1))
    return float(np.log(UNEVEN_CHOICE)) + _log_beta(counts + 1) - _log_beta(np.ones(len(counts)))


def _log_beta(concentrations: Floats) -> float:
    return float(gammaln(concentrations).sum() - gammaln(concentrations.sum()))
