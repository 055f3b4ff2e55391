"""Figure 3 of Huang, Kueng and Preskill: the copies that predict all 4^n Paulis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bellscope.answers.style import COLOURS, MARKERS
from bellscope.arrays import Floats
from bellscope.papers import advantage
from bellscope.papers.advantage.states import Source, mixed_state, product_state
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.studies.rows import Row, columns, grouped

FAMILIES = ("mixed", "product")
LEARNERS = ("restricted", "classical", "quantum")
ERROR = 0.5
"""Predictions that are all closer than this round to the right state."""
# The most qubits of the learners whose cost is exponential. Chosen by hand, for run time.
_LARGEST = {("mixed", "restricted"): 8, ("mixed", "classical"): 7}
_SIZES = (*range(1, 11), 15, 20, 30, 40, 50, 60, 70, 80, 90, 100)
_PRODUCT = {
    "restricted": advantage.restricted_product,
    "classical": advantage.classical_product,
    "quantum": advantage.quantum_product,
}
_THEORY: dict[tuple[str, str], tuple[str, Callable[[Floats], Floats]]] = {
    ("mixed", "restricted"): ("$4^n$", lambda n: 4.0**n),
    ("mixed", "classical"): ("$n\\,2^n$", lambda n: n * 2.0**n),
    ("mixed", "quantum"): ("$n$", lambda n: n),
    ("product", "restricted"): ("$6n$", lambda n: 6 * n),
    ("product", "classical"): ("$1 + \\log_2 n$", lambda n: 1 + np.log2(n)),
}


class Fit(NamedTuple):
    """`rate` is the base of an exponential, or the copies for each qubit or for each doubling."""

    rate: float
    label: str
    qubits: Floats
    copies: Floats


def jobs(quick: bool) -> list[Row]:
    found = []
    for family in FAMILIES:
        for learner in LEARNERS:
            costly = (family, learner) in _LARGEST
            largest = (5 if costly else 40) if quick else _LARGEST.get((family, learner), 100)
            for qubits in (size for size in _SIZES if size <= largest):
                trials = 20 if quick or qubits > 10 else 100
                if costly:
                    effort = 7 if quick else 10 if learner == "restricted" else 8
                    trials = min(trials, max(2 ** (effort - qubits), 5))
                job = {"family": family, "learner": learner, "qubits": qubits, "trials": trials}
                seed = [FAMILIES.index(family), LEARNERS.index(learner), qubits]
                found.append(job | {"seed": seed})
    return found


def run(job: Row) -> list[Row]:
    rng, names = np.random.default_rng(job["seed"]), ("family", "learner", "qubits")
    trial = _mixed if job["family"] == "mixed" else _product
    copies, right = np.transpose(
        [trial(job["learner"], job["qubits"], rng) for _ in range(job["trials"])]
    )
    measured = {
        "copies": float(copies.mean()),
        "standard_error": float(copies.std(ddof=1) / np.sqrt(len(copies))),
        "trials": len(copies),
        "correct": int(right.sum()),
    }
    return [{name: job[name] for name in names} | measured]


def _mixed(learner: str, qubits: int, rng: np.random.Generator) -> tuple[int, bool]:
    codes = np.zeros(qubits, np.uint8)
    while not codes.any():
        codes = rng.integers(0, 4, qubits, np.uint8)
    source = Source(mixed_state(codes), qubits, int(rng.integers(1 << 63)))
    if learner != "classical":
        learn = advantage.quantum_mixed if learner == "quantum" else advantage.restricted_mixed
        right = np.array_equal(learn(source), codes)
        return source.copies, right
    # A shadow has no rule for stopping, so the study notes when it first is good enough.
    true = np.zeros(4**qubits)
    true[[0, places(PauliList(codes[None]))[0]]] = 1
    shadows = advantage.classical_mixed(source, rng)
    found = next(guess for guess in shadows if np.abs(guess - true).max() < ERROR)
    return source.copies, np.array_equal(np.rint(found), true)


def _product(learner: str, qubits: int, rng: np.random.Generator) -> tuple[int, bool]:
    true = rng.integers(X, Z + 1, qubits, np.uint8), rng.integers(0, 2, qubits, np.uint8)
    source = Source(product_state(*true), qubits, int(rng.integers(1 << 63)))
    right = np.array_equal(_PRODUCT[learner](source), true)
    return source.copies, right


def fits(rows: list[Row]) -> dict[tuple[str, str], Fit]:
    """Each curve's growth from 3 qubits on, in the form that Table 2 or Appendix B gives."""
    found = {}
    for key, curve in grouped(rows, "family", "learner").items():
        n, copies = np.array([(r["qubits"], r["copies"]) for r in curve if r["qubits"] >= 3]).T
        if key in _LARGEST:
            factor = n if key[1] == "classical" else 1
            line = np.polyfit(n, np.log(copies / factor), 1)
            rate, size = np.exp(line)
            label = f"${size:.1f}{'n' * (key[1] == 'classical')} \\cdot {rate:.2f}^n$"
            found[key] = Fit(float(rate), label, n, factor * np.exp(np.polyval(line, n)))
        else:
            linear = key in (("mixed", "quantum"), ("product", "restricted"))
            name, scale = ("n", n) if linear else ("\\log_2 n", np.log2(n))
            line = np.polyfit(scale, copies, 1)
            label = f"${line[0]:.2f}\\,{name} {line[1]:+.1f}$"
            found[key] = Fit(float(line[0]), label, n, np.asarray(np.polyval(line, scale), float))
    return found


def draw(rows: list[Row], figure: Any) -> None:
    panels, fitted = dict(zip(FAMILIES, figure.subplots(1, 2), strict=True)), fits(rows)
    for key, curve in grouped(rows, "family", "learner").items():
        axes, place, fit = panels[key[0]], LEARNERS.index(key[1]), fitted[key]
        n, copies = columns(curve, "qubits", "copies")
        colour = COLOURS[place]
        axes.plot(n, copies, MARKERS[place], color=colour, ms=5, label=f"{key[1]}, measured")
        axes.plot(fit.qubits, fit.copies, color=colour, lw=1, label=f"fit: {fit.label}")
        if key in _THEORY:
            name, growth = _THEORY[key]
            name += ", also quantum" if key == ("product", "classical") else ""
            axes.plot(n, growth(n), "--", color=colour, lw=1, label=f"theory: {name}")
    titles = "Mixed states $(I + P)/2^n$", "Product states"
    for axes, title in zip(panels.values(), titles, strict=True):
        axes.set(xscale="log", yscale="log", xlabel="Qubits n", ylabel="Mean copies", title=title)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend(fontsize=7.5, loc="upper right" if "Mixed" in title else "upper left")
