"""The only place that imports a vendor's SDK or the database driver."""
