"""A small immutable gate list, with a slot for the subject."""
