"""Repeat a Clifford layer under a twirl, so that its errors add up and no others do."""
