"""Stamp on a request: reading its live state, approving, withdrawing and reporting."""
