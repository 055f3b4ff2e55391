"""Figure 3 of Huang, Kueng and Preskill: the copies that predict all 4^n Paulis.

For each learner, one set of trials chooses a fixed number of copies that succeeds at the target
rate. Every other number in the table comes from a second set, on fresh states and shots.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.arrays import Bytes, Floats
from bellscope.papers import advantage
from bellscope.papers.advantage.states import Source, mixed_state, product_state
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.studies.rows import Row, columns, grouped
from bellscope.studies.success import successes_needed

FAMILIES = ("mixed", "product")
LEARNERS = ("restricted", "classical", "quantum")
ERROR = 0.5
"""Predictions that are all closer than this round to the right state."""
TARGET_RATE = 0.9
_SHADOW = ("mixed", "classical")
_EXPONENTIAL = (("mixed", "restricted"), _SHADOW)
_MOST_IF_EXPONENTIAL = 7
"""Qubits. Chosen by hand, for run time."""
_SIZES = (*range(1, 11), 15, 20, 30, 40, 50, 60, 70, 80, 90, 100)
_QUICK_SIZES = (1, 2, 3, 4, 5, 10, 20, 40)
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
    found, sizes = [], _QUICK_SIZES if quick else _SIZES
    for family in FAMILIES:
        for learner in LEARNERS:
            costly = (family, learner) in _EXPONENTIAL
            largest = (5 if quick else _MOST_IF_EXPONENTIAL) if costly else max(sizes)
            for qubits in (size for size in sizes if size <= largest):
                trials = 50 if quick or (costly and qubits == largest) else 100
                job = {"family": family, "learner": learner, "qubits": qubits, "trials": trials}
                seed = [FAMILIES.index(family), LEARNERS.index(learner), qubits]
                found.append(job | {"target_rate": TARGET_RATE, "seed": seed})
    return found


def run(job: Row) -> list[Row]:
    """`copies` is the mean that a run took, which for the shadow is `fixed_copies` in every run."""
    rng, qubits, trials = np.random.default_rng(job["seed"]), job["qubits"], job["trials"]
    needed = successes_needed(trials, job["target_rate"])
    stops_itself = (job["family"], job["learner"]) != _SHADOW
    if stops_itself:
        trial = _mixed if job["family"] == "mixed" else _product
        outcomes = [trial(job["learner"], qubits, rng) for _ in range(2 * trials)]
        choosing, fresh = outcomes[:trials], outcomes[trials:]
        fixed = sorted(copies for copies, right in choosing if right)[needed - 1]
    else:
        fixed = _shadow_size(qubits, trials, needed, rng)
        fresh = [(fixed, next(_shadow(qubits, [fixed], rng))) for _ in range(trials)]
    copies, right = np.transpose(fresh)
    measured = {
        "copies": float(copies.mean()),
        "standard_error": float(copies.std(ddof=1) / np.sqrt(trials)),
        "trials": trials,
        "correct": int(right.sum()),
        "stops_itself": stops_itself,
        "target_rate": job["target_rate"],
        "fixed_copies": fixed,
        "correct_at_fixed": int(right[copies <= fixed].sum()),
    }
    return [{name: job[name] for name in ("family", "learner", "qubits")} | measured]


def _mixed_source(qubits: int, rng: np.random.Generator) -> tuple[Bytes, Source]:
    codes = np.zeros(qubits, np.uint8)
    while not codes.any():
        codes = rng.integers(0, 4, qubits, np.uint8)
    return codes, Source(mixed_state(codes), qubits, int(rng.integers(1 << 63)))


def _mixed(learner: str, qubits: int, rng: np.random.Generator) -> tuple[int, bool]:
    codes, source = _mixed_source(qubits, rng)
    learn = advantage.quantum_mixed if learner == "quantum" else advantage.restricted_mixed
    right = np.array_equal(learn(source), codes)
    return source.copies, right


def _shadow(qubits: int, sizes: Iterable[int], rng: np.random.Generator) -> Iterator[bool]:
    """Whether the shadow of one random state is right, at each of these sizes."""
    codes, source = _mixed_source(qubits, rng)
    true = np.zeros(4**qubits)
    true[[0, places(PauliList(codes[None]))[0]]] = 1
    for guess in advantage.classical_mixed(source, sizes, rng):
        yield bool(np.abs(guess - true).max() < ERROR)


def _shadow_size(qubits: int, trials: int, needed: int, rng: np.random.Generator) -> int:
    """The first size at which `needed` of the trials are right at once, in steps of 9%."""

    def sizes() -> Iterator[int]:
        # At the first of these, a prediction's standard deviation is still about a third.
        return (round(2 ** (qubits + 3 + step / 8)) for step in count())

    scores = zip(*(_shadow(qubits, sizes(), rng) for _ in range(trials)), strict=True)
    return next(size for size, right in zip(sizes(), scores, strict=True) if sum(right) >= needed)


def _product(learner: str, qubits: int, rng: np.random.Generator) -> tuple[int, bool]:
    true = rng.integers(X, Z + 1, qubits, np.uint8), rng.integers(0, 2, qubits, np.uint8)
    source = Source(product_state(*true), qubits, int(rng.integers(1 << 63)))
    right = np.array_equal(_PRODUCT[learner](source), true)
    return source.copies, right


def fits(rows: list[Row], column: str) -> dict[tuple[str, str], Fit]:
    """A column's growth from 3 qubits on, in the form that Table 2 or Appendix B gives."""
    found = {}
    for key, curve in grouped(rows, "family", "learner").items():
        n, copies = np.array([(r["qubits"], r[column]) for r in curve if r["qubits"] >= 3]).T
        if key in _EXPONENTIAL:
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
    panels = dict(zip(FAMILIES, figure.subplots(1, 2), strict=True))
    fitted = fits(rows, "fixed_copies")
    for key, curve in grouped(rows, "family", "learner").items():
        axes, place, fit = panels[key[0]], LEARNERS.index(key[1]), fitted[key]
        colour, marker = COLOURS[place], MARKERS[place]
        means = columns(curve, "qubits", "copies", stops_itself=True)
        axes.plot(*means, marker, color=colour, ms=4, fillstyle="none", mew=0.7)
        fixed = columns(curve, "qubits", "fixed_copies")
        axes.plot(*fixed, marker, color=colour, ms=4.5, label=f"{key[1]}, fit {fit.label}")
        axes.plot(fit.qubits, fit.copies, color=colour, lw=1)
        if key in _THEORY:
            name, growth = _THEORY[key]
            name += ", also quantum" if key == ("product", "classical") else ""
            n = fixed[0]
            axes.plot(n, growth(n), "--", color=colour, lw=1, label=f"theory: {name}")
    titles = "Mixed states $(I + P)/2^n$", "Product states"
    for axes, title in zip(panels.values(), titles, strict=True):
        axes.set(xscale="log", yscale="log", xlabel="Qubits n", ylabel="Copies", title=title)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend(fontsize=8, loc="upper right" if "Mixed" in title else "upper left")
    rate = f"{rows[0]['target_rate']:.0%}"
    keys = {
        f"fixed copies that suffice in at least {rate} of runs, and their fit": {"ls": "-"},
        "mean copies of a learner that stops itself": {"ls": "", "fillstyle": "none"},
        "growth in the paper": {"ls": "--", "marker": ""},
    }
    lines = [axes.plot([], [], **{"marker": "o", "color": GREY} | key)[0] for key in keys.values()]
    figure.legend(lines, list(keys), loc="outside lower center", ncols=3, fontsize=9)
