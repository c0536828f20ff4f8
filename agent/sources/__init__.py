"""Connecting to data sources, and keeping what is known about them."""
