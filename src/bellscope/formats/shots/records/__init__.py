"""Records of one-copy circuits, each a setting with its counts."""
