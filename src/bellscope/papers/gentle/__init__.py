"""Magnitudes from Bell shots, and signs by gentle votes: HKP's Theorem 4 and Caro's Theorem 4.1.

The parts lie in lower layers, where `learn` reaches them as the method `gentle-vote`.
"""

from bellscope.api.gentle import learn_gently
from bellscope.backends.simulators.memory import DestructiveRegister, Register
from bellscope.methods.gentle_vote import bell_shots_for, vote_copies, vote_failure_bound
from bellscope.papers.gentle.circuit import vote_circuit
from bellscope.questions.rows.voting import GentleResult, Memory, vote_on_signs

__all__ = [
    "DestructiveRegister",
    "GentleResult",
    "Memory",
    "Register",
    "bell_shots_for",
    "learn_gently",
    "vote_circuit",
    "vote_copies",
    "vote_failure_bound",
    "vote_on_signs",
]
