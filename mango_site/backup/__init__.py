"""Everything that Mango stores, as one file that restores into SQLite or PostgreSQL."""
