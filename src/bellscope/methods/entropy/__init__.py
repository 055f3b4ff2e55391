"""The ways to measure the purities of subsystems, and what they cost."""
