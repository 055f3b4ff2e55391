"""The remaining protocols and the bounds of both papers. docs/papers.md maps them."""
