"""Three anticommuting signs from one register: how often any is wrong, against its copies."""

from typing import Any

import numpy as np

from bellscope.answers.style import COLOURS, GREY, MARKERS
from bellscope.papers.gentle import DestructiveRegister, Register, vote_failure_bound
from bellscope.paulis.dense import density_from
from bellscope.stats.binomial import mean_interval
from bellscope.studies.rows import Row, columns

STATES = {"pure": (0.48, -0.6, 0.64), "mixed": (0.36, -0.45, 0.48)}
"""The expectations of X, Y and Z."""
_VOTES = {
    "gentle": "gentle votes, one register",
    "destructive": "destructive votes, one register",
    "split": "a third of the copies for each sign",
}


def jobs(quick: bool) -> list[Row]:
    # Each is three times an odd number, so that a third of the copies also has a majority.
    sizes = (3, 9, 21, 45) if quick else (3, 9, 15, 21, 27, 33, 45, 57)
    cases = [(state, vote, size) for state in STATES for vote in _VOTES for size in sizes]
    return [
        {"state": state, "vote": vote, "copies": size, "trials": 100 if quick else 1000, "seed": k}
        for k, (state, vote, size) in enumerate(cases)
    ]


def run(job: Row) -> list[Row]:
    bloch, copies = STATES[job["state"]], job["copies"]
    state, rng = density_from(np.array([1, *bloch])), np.random.default_rng(job["seed"])
    failures = 0
    for seeds in rng.integers(1 << 53, size=(job["trials"], 3)).tolist():
        memories: list[Register | DestructiveRegister]
        if job["vote"] == "split":
            memories = [DestructiveRegister(state, copies // 3, seed) for seed in seeds]
        else:
            kind = Register if job["vote"] == "gentle" else DestructiveRegister
            memories = [kind(state, copies, seeds[0])] * 3
        signs = [memory.vote(pauli) for memory, pauli in zip(memories, "XYZ", strict=True)]
        failures += signs != np.sign(bloch).tolist()
    facts = {key: job[key] for key in ("state", "vote", "copies", "trials")}
    return [facts | {"failures": failures, "failure_rate": failures / job["trials"]}]


def draw(rows: list[Row], figure: Any) -> None:
    for axes, (state, bloch) in zip(figure.subplots(1, 2), STATES.items(), strict=True):
        for (vote, label), colour, marker in zip(_VOTES.items(), COLOURS, MARKERS, strict=False):
            keys = "copies", "failures", "trials"
            copies, failures, trials = columns(rows, *keys, state=state, vote=vote)
            high, low = (1 - np.array(mean_interval(failures, trials, 0.05))) / 2
            rate, seen = failures / trials, failures > 0
            bars = np.array([rate - low, high - rate])[:, seen]
            axes.errorbar(copies[seen], rate[seen], bars, fmt=marker, color=colour, label=label)
            # A logarithmic axis has no zero, so those points show their upper limit.
            axes.plot(copies[~seen], high[~seen], "v", color=colour, fillstyle="none")
        sizes, magnitudes = range(1, copies.max() + 1, 2), np.abs(bloch)
        paper = [vote_failure_bound(magnitudes, size, "paper") for size in sizes]
        sharp = [vote_failure_bound(magnitudes, size) for size in sizes]
        axes.plot(sizes, paper, "--", color=GREY, label="theory: Lemma 5's bound")
        axes.plot(sizes, sharp, "--", color=COLOURS[0], label="theory: Gao's bound, exact tails")
        axes.plot([], [], "v", color=GREY, fillstyle="none", label="no failure seen: upper limit")
        axes.set(yscale="log", ylim=(0.05 / trials.max(), 1.5), xlabel="Copies")
        axes.set(title=f"{state.capitalize()} qubit, (X, Y, Z) = {bloch}")
    figure.axes[0].set_ylabel("Runs with a wrong sign (95% intervals)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
