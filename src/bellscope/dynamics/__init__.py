"""Learn a Hamiltonian from shots of its evolution: the model, the fit and their intervals."""
