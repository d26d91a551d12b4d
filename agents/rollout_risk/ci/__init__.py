"""GitHub, Gitea and Forgejo workflows and actions, and GitLab CI."""
