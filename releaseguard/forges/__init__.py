"""GitHub, GitLab and Gitea behind one interface. `locate` finds a project, and `connection.connect` opens it."""
