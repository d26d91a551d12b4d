"""What a change does to Python, npm, Go and Cargo dependencies."""
