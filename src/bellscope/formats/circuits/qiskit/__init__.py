"""Qiskit's circuits and operators."""
