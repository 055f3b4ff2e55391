"""Shots in, estimates out: pure functions."""
