"""Database migrations: each framework is read statically into one operation model, which the rules judge."""
