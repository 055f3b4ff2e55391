"""Purity, entropy and magic, which are asked of shots that were taken for another question."""
