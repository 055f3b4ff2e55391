"""What puts a subject into a plan's slot and runs it."""
