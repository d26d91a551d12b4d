"""Asking about stamps, and for them, in Slack. A message picks one of three actions, and nothing more."""
