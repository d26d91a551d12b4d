"""Setting a repository up, and checking the set-up. The CI files in `templates/` are links into `deploy/ci/`."""
