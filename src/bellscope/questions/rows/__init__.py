"""A list of Paulis, or of a channel's entries, each with its sign."""
