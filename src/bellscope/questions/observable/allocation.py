"""A round's settings, their shares of its shots, and what one shot is expected to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Floats
from bellscope.planning.calibrations import MIRROR_WEIGHT
from bellscope.planning.designs import Design, joined
from bellscope.questions.observable.covariances import Group
from bellscope.questions.observable.splitting import Splitter, with_floor
from bellscope.questions.observable.unfinished import Unfinished
from bellscope.runs.blocks import Block, Split
from bellscope.stats.betting import Wager

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_RIDGE_FORESEEN = 0.25
"""The part of a group's ridge that its variance is expected to show."""
_SAFE_BET, _MOST_FOR_REACH = 0.8, 0.7
"""A setting gets the shots that keep the stake times its reach below the first. Within a budget the
standard error counts too, so those add up to at most the second part of all shots."""
_RARE_DEVIATION = 4
"""The largest deviation that is expected: over the 2-norm of its weights, and over a usual one."""


@dataclass(frozen=True, eq=False)
class Allocation:
    blocks: tuple[Block, ...]
    shares: Floats
    one_shot: list[Wager]
    """For each unfinished observable, a forecast of a round of one shot."""
    seen: Floats
    """The earlier shots of each setting, on which that rests."""
    own_mirrors: bool = False
    """Whether mirrors get shots in step with their circuits. `one_shot` then has their error."""

    @property
    def variance(self) -> float:
        return max(wager.squares for wager in self.one_shot)

    @property
    def is_deep(self) -> bool:
        return any(block.gates for block in self.blocks)


def unsplit(wanted: Unfinished, design: Design) -> Allocation:
    """All shots of a term have the same weight. Terms vary together as in the last round."""
    shares = design.for_sums(wanted.variances)
    each = 1 / np.maximum(design.hits @ shares, 1e-100)
    weights = csr_array(wanted.coefficients.multiply(each / wanted.factor))
    norms = abs(weights) @ design.hits, (weights.power(2) @ design.hits).sqrt()
    reaches, lengths = (norm.max(axis=1).toarray().ravel() for norm in norms)
    variances, seen = wanted.variances @ each, np.zeros(len(shares))
    if readings := [reading for reading in wanted.known.readings if reading.copies == 1]:
        shots = readings[-1].tally.shots[wanted.rows]
        uncorrelated = wanted.variances @ ((shots > 0) / np.maximum(shots, 1))
        found = np.array([sums[-1].wager.squares if sums else 0.0 for sums in wanted.sums])
        variances *= np.divide(found, uncorrelated, out=np.ones(len(found)), where=uncorrelated > 0)
        seen += np.inf
    return Allocation(design.blocks, shares, _one_shot(variances, reaches, lengths), seen)


def split(wanted: Unfinished, splitter: Splitter, least_share: float, mirrors: bool) -> Allocation:
    """The splitter's portions, with more shots for the settings whose weights are large."""
    members = list(zip(splitter.groups, splitter.portions(), strict=True))
    order = np.argsort([bool(group.setting.gates) for group, _ in members], kind="stable")
    members = [members[place] for place in order.tolist()]
    variances = np.array([_variances(group, portions) for group, portions in members])
    if mirrors:
        variances += [_of_mirror(wanted, group, portions) for group, portions in members]
    weights = [portions / wanted.factor[group.rows, None] for group, portions in members]
    reaches, lengths = (np.array([np.linalg.norm(w, p, axis=0) for w in weights]) for p in (1, 2))
    variance = max(float((1 / splitter.shares[order] @ variances).max()), 1e-200)
    # The best stake on one shot is the error over the variance.
    safe = 2 * reaches.max(axis=1) * wanted.error_for(variance) / variance / _SAFE_BET
    if wanted.known.task.epsilon is None:
        safe *= min(_MOST_FOR_REACH / safe.sum(), 1)
    shares = with_floor(np.maximum(splitter.shares[order], safe), least_share)
    norms = ((norm / shares[:, None]).max(axis=0) for norm in (reaches, lengths))
    one_shot = _one_shot(np.maximum(1 / shares @ variances, _last_variances(wanted)), *norms)
    blocks, left = [], members
    for block in joined([group.setting for group, _ in members]):
        blocks.append(replace(block, split=_stored(wanted, block, left[: len(block)])))
        left = left[len(block) :]
    return Allocation(
        tuple(blocks), shares, one_shot, np.array([g.shots for g, _ in members]), mirrors
    )


def _variances(group: Group, portions: Floats) -> Floats:
    spread = group.covariance @ portions + _RIDGE_FORESEEN * group.ridge * portions
    return np.asarray((spread * portions).sum(axis=0))


def _of_mirror(wanted: Unfinished, group: Group, portions: Floats) -> Floats:
    """A mirror holds the gates twice, and its terms may all err the same way."""
    spread = np.sqrt(wanted.factor[group.rows] ** -4 - 1) * bool(group.setting.gates)
    return np.asarray(
        (np.abs(wanted.values[group.rows]) * spread @ np.abs(portions)) ** 2 / MIRROR_WEIGHT
    )


def _last_variances(wanted: Unfinished) -> Floats:
    """A round that fell short shows that the forecast was too hopeful, so it is not undercut."""
    last = wanted.known.record.rounds[-1] if wanted.known.rounds_for("measure") else None
    shots = sum(b.shots.sum() for b in last.blocks if b.source == "subject") if last else 0
    return np.array([shots * sums[-1].wager.squares if sums else 0.0 for sums in wanted.sums])


def _stored(wanted: Unfinished, block: Block, members: Sequence[tuple[Group, Floats]]) -> Split:
    settings = np.repeat(np.arange(len(block)), [len(group.rows) for group, _ in members])
    terms = wanted.rows[np.concatenate([group.rows for group, _ in members])]
    portions = np.zeros((len(terms), wanted.count))
    portions[:, wanted.places] = np.vstack([part for _, part in members])
    return Split(block.bases, settings, terms, portions)


def _one_shot(variances: Floats, reaches: Floats, lengths: Floats) -> list[Wager]:
    """From the variances, and the largest 1-norm and 2-norm of any shot's weights."""
    largest = np.minimum(2 * reaches, _RARE_DEVIATION * lengths)
    table = np.transpose([2 * reaches, largest, variances, variances * largest / _RARE_DEVIATION])
    return [Wager(0.0, *row) for row in table.tolist()]
