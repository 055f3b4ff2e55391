"""Amazon Braket's devices, programs and results."""
