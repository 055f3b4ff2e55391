"""Find large Paulis in two-copy shots, with no candidates given."""
