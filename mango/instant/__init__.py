"""Answers that need no language model."""
