"""Cases, result comparison and scores."""
