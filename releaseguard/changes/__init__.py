"""Reading a change from git, a unified diff or a `diff.json`."""
