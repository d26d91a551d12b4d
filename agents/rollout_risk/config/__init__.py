"""Key-level changes in configuration files."""
