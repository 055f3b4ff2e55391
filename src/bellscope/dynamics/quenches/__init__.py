"""Fit a Lindbladian to quenches: product inputs that evolve, and are read in local bases."""
