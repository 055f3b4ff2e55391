"""All Paulis or entries above a threshold."""
