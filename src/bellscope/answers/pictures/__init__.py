"""Pictures of answers. Each is a list of panels, which fill a new figure or a user's axes."""
