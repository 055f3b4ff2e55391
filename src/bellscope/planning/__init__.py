"""What all methods plan with: settings, shot counts, calibrations and twirls."""
