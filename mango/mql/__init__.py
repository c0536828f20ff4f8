"""Parse, check, repair and describe MongoDB queries."""
