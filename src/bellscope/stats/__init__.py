"""Intervals that hold at any sample size, and the shots that they need."""
