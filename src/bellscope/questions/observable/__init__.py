"""Sums of Paulis: a state's observables, and a channel's predictions."""
