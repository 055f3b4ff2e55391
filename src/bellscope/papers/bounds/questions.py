"""The bounds that bear on a question, which `budget` shows beside its cost."""

from dataclasses import replace

from bellscope.errors import InputError
from bellscope.layers.task import LayerTask
from bellscope.methods.entropy.task import EntropyTask
from bellscope.papers.bounds import channels, states
from bellscope.papers.bounds.arithmetic import Bound
from bellscope.planning.costs import PauliTask
from bellscope.questions.hamiltonian.question import Hamiltonian
from bellscope.questions.observable.question import Observables
from bellscope.questions.search.question import Search
from bellscope.runs.setup import Setup


def for_question(question: Setup, epsilon: float | None = None) -> list[Bound]:
    """The bounds to show beside a question's cost, upper ones first.

    `epsilon` stands in for the question's own. A lower bound is left out where its proof does not
    cover that accuracy or the question's delta.
    """
    epsilon = question.epsilon if epsilon is None else epsilon
    if epsilon is None or not epsilon > 0:
        raise InputError(f"the bounds need a positive epsilon, such as 0.05; got {epsilon}")
    if isinstance(question, LayerTask):
        # The papers call the subject once in each shot.
        return []
    if isinstance(question, EntropyTask):
        # Their bounds are for Paulis' values.
        return []
    qubits, delta, count = question.qubits, question.delta, _count(question)
    if isinstance(question, Hamiltonian):
        norm, epsilon = question.scale, min(epsilon, question.scale)
        signs = channels.hamiltonian_signs(count or 4**qubits - 1, norm, epsilon, delta)
        return [channels.hamiltonian(qubits, norm, epsilon, delta), signs]
    # An observable is within epsilon once each of its terms is within epsilon over its 1-norm.
    each = min(
        epsilon / (question.scale or 1), question.above if isinstance(question, Search) else 1
    )
    found = (_channel if question.choi else _state)(question, count, each)
    if not isinstance(question, Observables):
        return found
    note = "; ε is epsilon over the 1-norm"
    return [replace(b, formula=b.formula + note) if "ε" in b.formula else b for b in found]


def _count(question: Setup) -> int | None:
    """The number of values that are listed, or None where any of them may matter."""
    if isinstance(question, Hamiltonian):
        return None if question.terms is None else len(question.terms)
    if isinstance(question, PauliTask) and not question.needs_every_sign:
        return max(len(question.paulis), 1)
    return None


def _state(question: Setup, count: int | None, epsilon: float) -> list[Bound]:
    qubits, delta = question.qubits, question.delta
    found = [states.pauli_expectations(count or 4**qubits - 1, epsilon, delta)]
    if count is None:
        found = [
            replace(found[0], what="all M = 4^n - 1 Paulis, quantum memory"),
            states.clifford_shadows(qubits),
            states.restricted_upper(qubits),
        ]
    if epsilon < 1 / 2 and delta <= 1 / 3:
        found += [
            states.entangled_lower(qubits, delta),
            states.adaptive_lower(qubits, delta),
            states.nonadaptive_lower(qubits, delta),
            states.restricted_lower(qubits),
        ]
    return found


def _channel(question: Setup, count: int | None, epsilon: float) -> list[Bound]:
    qubits, delta = question.qubits, question.delta
    found = [channels.transfer_matrix(qubits, epsilon, delta, count)]
    if count is not None:
        found.append(channels.known_entries(count, epsilon, delta))
    if isinstance(question, Search):
        # The list has to hold what is above the threshold, with values to epsilon.
        found.append(channels.sparse_list(qubits, min(question.above, 3 * epsilon), delta))
    if question.pauli_channel:
        found.append(channels.pauli_channel(qubits, epsilon, delta))
    if delta > 1 / 3 or epsilon > 1 / 3:
        return found
    if question.pauli_channel:
        return found + [channels.pauli_channel_lower(qubits, ancillas=a) for a in (True, False)]
    found.append(channels.memory_lower(qubits, epsilon, delta))
    if epsilon <= channels.MEMORYLESS_EPSILON:
        found += [
            channels.memoryless_lower(qubits, epsilon, delta, sparse) for sparse in (False, True)
        ]
    return found
