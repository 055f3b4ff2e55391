"""What users read: the cost of a question, and the report of a run."""
