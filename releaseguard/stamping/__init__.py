"""Stamp on a live request: reading it, asking the model, approving, and taking an approval back."""
