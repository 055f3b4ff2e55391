"""Measured bits in other tools' files and objects."""
