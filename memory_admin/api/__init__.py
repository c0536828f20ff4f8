"""The /memory routes."""
