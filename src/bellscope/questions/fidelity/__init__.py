"""The fidelity to an intended gate or state."""
