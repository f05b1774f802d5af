"""Saved cases: storing, replaying and confirming them, and telling which are known."""
