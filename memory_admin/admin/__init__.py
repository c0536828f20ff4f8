"""The stewards' console. Importing a module registers its pages."""

from memory_admin.admin import examples, notes, queue, regression

__all__ = ["examples", "notes", "queue", "regression"]
