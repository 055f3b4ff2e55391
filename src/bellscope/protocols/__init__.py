"""A question and the shots so far in, the next round out."""
