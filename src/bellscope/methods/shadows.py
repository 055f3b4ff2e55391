"""Classical shadows in uniformly random local bases, which serve later questions equally well."""

import math

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import OutOfReachError
from bellscope.methods.families import MANY_CIRCUITS_MUST_SAVE, PauliMethod
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.planning.costs import Costs, Load
from bellscope.planning.designs import LARGEST_POWER, MAX_SETTINGS, Aim, Design, random_draws
from bellscope.planning.knowledge import Knowledge
from bellscope.runs.blocks import Block

_HITS, _LEAST_HITS, _USUAL_SETTINGS = 150, 30, 20_000
"""Bases for each Pauli, and in all. Chosen by hand: more would even out the Paulis' counts, but
labs pay for each circuit."""
_MOST_TRIES = 100


class Shadows(PauliMethod):
    name = "shadows"
    handicap = MANY_CIRCUITS_MUST_SAVE
    random_bases = True

    def load(self, costs: Costs) -> Load:
        paulis = costs.paulis
        choices = 3.0 ** min(paulis.qubits, LARGEST_POWER)
        return costs.of_random(_rarity(paulis), _draws(paulis), choices)

    def least_settings(self, costs: Costs) -> float:
        return min(self.circuit_count(costs), _least_draws(costs.paulis))

    def design(self, known: Knowledge, aim: Aim) -> Design:
        """A basis that is drawn twice is listed once."""
        paulis, most = aim.paulis, aim.budget
        if aim.needs is not None and most == math.inf:
            shots = float((aim.needs * _rarity(paulis)).max())
            most = max(shots, _LEAST_HITS * shots / aim.needs.max())
        draws = min(_draws(paulis), max(most, 1))
        if 3.0 ** min(paulis.qubits, LARGEST_POWER) > known.most_settings:
            draws = min(draws, _draws_within_limits(known, paulis))
        if min(draws, 3.0 ** min(paulis.qubits, LARGEST_POWER)) > MAX_SETTINGS:
            raise OutOfReachError(
                f"random bases would need {draws:.1e} circuits to hit Paulis of weight "
                f"{paulis.weights.max()}; the limit is {MAX_SETTINGS:,}. Use --method auto"
            )
        while True:
            drawn = PauliList(known.rng.integers(X, Z + 1, (int(draws), paulis.qubits), np.uint8))
            bases, places = drawn.unique()
            block = Block(bases.codes, np.bincount(places), choi=known.task.choi)
            if (design := Design(paulis, (block,), random=True)).hits.nnz:
                return design
            # A tiny budget can miss every Pauli. The intervals hold for any settings: draw again.
            if draws * _MOST_TRIES < _rarity(paulis).min():
                raise OutOfReachError(
                    f"{draws:,.0f} random bases would measure none of these Paulis. Allow more "
                    "circuits and queries, or use --method auto"
                )


def _draws_within_limits(known: Knowledge, paulis: PauliList) -> float:
    """As many as the lab has room for; but to reach an accuracy, enough to hit every Pauli."""
    if known.task.epsilon is None:
        return max(known.settings_left, 1)
    return max(known.most_settings, _least_draws(paulis))


def _least_draws(paulis: PauliList) -> float:
    return random_draws(len(paulis), float(_rarity(paulis).max()), hits=0, usual=0)


def _rarity(paulis: PauliList) -> Floats:
    return np.asarray(3.0 ** np.minimum(paulis.weights, LARGEST_POWER))


def _draws(paulis: PauliList) -> float:
    return random_draws(len(paulis), float(_rarity(paulis).max()), _HITS, _USUAL_SETTINGS)
