"""Background work: a row for each job, and one wrapper that runs it."""
