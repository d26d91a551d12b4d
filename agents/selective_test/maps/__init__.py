"""Test maps: which tests ran which lines at one commit."""
