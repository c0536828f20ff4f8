"""What a database holds, and which part of it a question needs."""
