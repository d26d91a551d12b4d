"""Views of the decision record."""
