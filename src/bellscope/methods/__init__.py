"""The ways to measure, one in each file."""
