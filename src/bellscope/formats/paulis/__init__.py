"""Pauli lists, operators and input states."""
