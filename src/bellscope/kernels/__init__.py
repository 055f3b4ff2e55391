"""Compiled loops over flat arrays. No physics lives here."""
