"""What approving needs from a forge, apart from the rest: only stamp can reach these calls."""
