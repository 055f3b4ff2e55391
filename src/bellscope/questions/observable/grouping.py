"""Choose overlapping groups: find better commuting ones, and drop those that add little."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bellscope.errors import OutOfReachError
from bellscope.kernels.first_fit import greedy_group
from bellscope.kernels.planes import to_words
from bellscope.planning import designs
from bellscope.planning.designs import Design
from bellscope.planning.room import local_settings_for_a_clifford
from bellscope.questions.observable.allocation import Allocation, split
from bellscope.questions.observable.covariances import Group
from bellscope.questions.observable.splitting import CORRELATED_TERMS, Splitter
from bellscope.questions.observable.unfinished import Unfinished
from bellscope.runs.blocks import Block

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_MOST_OBSERVABLES, _MOST_COVARIANCES, _MOST_GROUPS = 16, 2e7, 4000
"""Beyond any of these a split takes too long to find."""
_GENERATIONS, _TRIED, _TAKEN, _MUST_GAIN = 5, 200, 40, 1.1
"""Each generation tries so many new groups, and takes the best few of those that gain enough."""
_NEGLIGIBLE = 0.15
"""A group is dropped if its share is below this part of the mean, and others have all its terms."""
_STEPS = 12
"""Of `Splitter.improve`, between two changes of the groups."""


def can_split(wanted: Unfinished, design: Design) -> bool:
    """Random settings keep their frequencies, and a tiny budget cannot even cover the terms."""
    most = min(_MOST_GROUPS, wanted.known.queries_left / 2)
    if design.random or wanted.count > _MOST_OBSERVABLES or len(design) > most:
        return False
    return bool(np.sum(np.diff(design.hits.indptr) ** 2.0) <= _MOST_COVARIANCES)


@dataclass(frozen=True, eq=False)
class Grouping:
    wanted: Unfinished
    earlier: list[Block]
    """The settings of earlier rounds, whose covariances are better known."""
    most_settings: float

    def options(self, design: Design) -> Iterator[Allocation]:
        """`design` has the method's own settings, which cover all terms."""
        wanted, choi = self.wanted, self.wanted.known.task.choi
        local = [block for block in self.earlier if not block.gates]
        if not design.may_entangle:
            is_deep = any(block.gates for block in design.blocks)
            yield self._allocation([*(self.earlier if is_deep else local), *design.blocks])
            return
        with suppress(OutOfReachError):
            shallow = designs.qubitwise(wanted.paulis, wanted.sizes, choi)
            if can_split(wanted, shallow):
                yield self._allocation([*local, *shallow.blocks])
                if self.earlier and len(local) == len(self.earlier):
                    # The run has already chosen local bases.
                    return
        blocks = [*self.earlier, *designs.commuting(wanted.paulis, wanted.sizes, choi).blocks]
        if (only := wanted.local_only).any():
            blocks += designs.qubitwise(wanted.paulis[only], wanted.sizes[only], choi).blocks
        yield self._allocation(blocks, entangling=True)

    def _allocation(self, blocks: list[Block], entangling: bool = False) -> Allocation:
        wanted, task = self.wanted, self.wanted.known.task
        # Weights that cancel are large, which limits the stake where the shots are few.
        ridge = min(
            task.epsilon / task.scale if task.epsilon else wanted.known.queries_left**-0.5, 1
        )
        splitter = Splitter(
            self._groups(blocks, entangling), wanted.coefficients.toarray().T, ridge
        )
        if entangling and not self.earlier and wanted.covariances.mixture_shots:
            self._grow(splitter)
        splitter.improve(_STEPS)
        least = min(task.min_shots / wanted.shots_for(splitter.variance), 1 / len(splitter.groups))
        most = self.most_settings / (local_settings_for_a_clifford(task) if entangling else 1)
        for excess in (2, 1.3, 1):
            _prune(splitter, excess * most, least)
            splitter.improve(_STEPS, least)
        return split(wanted, splitter, least, mirrors=entangling and task.calibrate)

    def _groups(self, blocks: list[Block], entangling: bool) -> list[Group]:
        groups, only = self.wanted.covariances.groups(blocks), self.wanted.local_only
        if entangling and only.any():
            groups = [g.only(~only[g.rows]) if g.setting.gates else g for g in groups]
        return [group for group in groups if len(group.rows)]

    def _grow(self, splitter: Splitter) -> None:
        """Add commuting groups, gathered round the terms whose shots are most in demand."""
        wanted, covariances = self.wanted, self.wanted.covariances
        paulis, rng, ridge = wanted.paulis, wanted.known.rng, covariances.ridge()
        x, z = to_words(paulis.x), to_words(paulis.z)
        rows = np.flatnonzero(~wanted.local_only[:CORRELATED_TERMS])
        variances = 1 - wanted.values[rows].clip(-1, 1) ** 2 + ridge
        for _ in range(_GENERATIONS if len(rows) else 0):
            splitter.improve(_STEPS)
            _prune(splitter)
            scores, gains = splitter.demand[rows] / variances + 1e-300, {}
            for seed in rng.choice(len(rows), _TRIED, p=scores / scores.sum()):
                ranks = np.where(rows == rows[seed], np.inf, scores * rng.lognormal(size=len(rows)))
                members = greedy_group(x, z, rows[np.argsort(-ranks)])
                if (key := tuple(members.tolist())) not in gains:
                    gains[key] = splitter.gain_of(members, covariances.of_mixture(members), ridge)
            best = sorted((key for key in gains if gains[key] > _MUST_GAIN), key=gains.__getitem__)
            choi, taken = wanted.known.task.choi, {group.key for group in splitter.groups}
            settings = [designs.setting_for(paulis[np.array(key)], choi) for key in best[-_TAKEN:]]
            if not (new := [g for g in self._groups(settings, True) if g.key not in taken]):
                return
            splitter.add(new, share=0.1)


def _prune(splitter: Splitter, most: float = math.inf, least_share: float = 0.0) -> None:
    """Drop negligible groups, and more while there are over `most`. Each term keeps a group."""
    groups, shares = splitter.groups, splitter.shares
    covers = np.bincount(np.concatenate([group.rows for group in groups]))
    kept, least = np.ones(len(groups), np.bool_), max(_NEGLIGIBLE / len(groups), least_share)
    for place in np.argsort(shares).tolist():
        if shares[place] > least and kept.sum() <= most:
            break
        if (covers[groups[place].rows] > 1).all():
            covers[groups[place].rows] -= 1
            kept[place] = False
    splitter.keep(kept)
