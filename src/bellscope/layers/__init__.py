"""The errors of a repeated Clifford layer: shots in, rates and angles out."""
