"""The stewards' console. Importing a module registers its pages."""

from memory_admin.admin import analytics, catalogue, examples, notes, questions, queue, regression

__all__ = ["analytics", "catalogue", "examples", "notes", "questions", "queue", "regression"]
