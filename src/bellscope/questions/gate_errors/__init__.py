"""The errors of a Clifford gate or layer, and its fidelity, from repeating it."""
