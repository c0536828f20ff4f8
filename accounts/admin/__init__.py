from accounts.admin import audit, grants, groups, people, tokens

__all__ = ["audit", "grants", "groups", "people", "tokens"]
