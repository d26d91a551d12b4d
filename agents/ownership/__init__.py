"""Who is responsible for the changed files, and who has worked on them lately."""
