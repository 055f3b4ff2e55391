"""Learn quantum states, channels and Hamiltonians from measurements."""
