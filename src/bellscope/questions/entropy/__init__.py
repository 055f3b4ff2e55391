"""Rényi-2 entropy as a question; and purity, entropy and magic from any run's shots."""
