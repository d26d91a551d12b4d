"""`analyzer serve`: webhooks in, a durable queue, and the same flows as the command line."""
