"""Seeded faults: whether a selector finds the tests that each one breaks."""
