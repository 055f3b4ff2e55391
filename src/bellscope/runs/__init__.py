"""Questions, plans, shots and the run folder."""
