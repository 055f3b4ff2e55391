"""The crash-safe ledger of jobs that were sent to a back end."""
