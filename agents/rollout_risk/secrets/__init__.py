"""Credentials and private keys that the change adds, in any text file."""
