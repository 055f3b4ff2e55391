"""Methods that fit a model of a Hamiltonian to shots at times chosen round by round."""
