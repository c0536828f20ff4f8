"""Follows fields and their types through a query, and lists where each is used."""
