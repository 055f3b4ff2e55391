"""Typed answers, with their tables and pictures."""
