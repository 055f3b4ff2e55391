"""What the noise around the subject does to each Pauli, from a round's calibration shots."""
