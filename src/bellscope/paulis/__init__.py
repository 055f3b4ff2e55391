"""Lists and sums of Pauli strings. Position k of a string is qubit k."""
