"""A turn's whole result as a file."""
