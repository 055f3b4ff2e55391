"""A Hamiltonian's terms."""
