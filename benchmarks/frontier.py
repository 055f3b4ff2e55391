"""The weakest hidden Pauli that `discover` finds in 30 s. Draws docs/pictures/frontier.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from harness import hidden_pauli, timed

import bellscope as bs

SHOTS, SECONDS = 100_000, 30
SQUARES = {
    16: [0.03, 0.02],
    18: [0.05, 0.03],
    20: [0.08, 0.06, 0.05],
    22: [0.16, 0.12, 0.09],
    25: [0.25, 0.21, 0.17],
    30: [0.3, 0.25, 0.2],
    35: [0.45, 0.4, 0.35],
    40: [0.5, 0.45],
    50: [0.72, 0.67, 0.62],
    70: [0.8, 0.76, 0.72],
    100: [0.87, 0.84, 0.81],
    200: [0.94, 0.92, 0.9],
    500: [0.98, 0.97, 0.96],
}


def measure():
    """Go down each list of squares until the first miss."""
    for qubits, squares in SQUARES.items():
        for square in squares:
            bits, pauli = hidden_pauli(np.random.default_rng(qubits), qubits, square, SHOTS)
            run = bs.Run.from_bell_shots(bits, format="bits")
            above = np.sqrt(square - 3 * np.sqrt((1 - square**2) / SHOTS))
            result, seconds = timed(lambda r=run, a=above: r.discover(a, time_limit=SECONDS))
            found = result.labels == [pauli]
            print(qubits, square, "found" if found else "missed", f"{seconds:.0f} s", flush=True)
            yield qubits, square, found
            if not found:
                break


def draw(points):
    figure, axes = plt.subplots(figsize=(6.4, 4), layout="constrained")
    weakest = {qubits: square for qubits, square, found in points if found}
    axes.fill_between(list(weakest), list(weakest.values()), 1, color="#0072B2", alpha=0.12, lw=0)
    for found, style in {
        True: ("o", "#0072B2", "found"),
        False: ("x", "#D55E00", "missed"),
    }.items():
        own = np.array([point[:2] for point in points if point[2] == found])
        axes.plot(*own.T, style[0], color=style[1], label=style[2])
    axes.set(xscale="log", xlabel="qubits", ylabel="square of the hidden Pauli", ylim=(0, 1.02))
    axes.set_xticks(ticks := [16, 20, 30, 50, 100, 200, 500], map(str, ticks))
    axes.minorticks_off()
    axes.set_title(f"One Pauli of any weight: {SHOTS:,} shots, {SECONDS} s on two cores")
    axes.legend(loc="lower right")
    figure.savefig(Path(__file__).parents[1] / "docs" / "pictures" / "frontier.png", dpi=110)


if __name__ == "__main__":
    draw(list(measure()))
