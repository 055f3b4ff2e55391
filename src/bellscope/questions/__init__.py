"""The types of question. Each folder has what one asks, its rounds, its cost and its answer."""
