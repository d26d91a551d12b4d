"""Which tests this change needs."""
