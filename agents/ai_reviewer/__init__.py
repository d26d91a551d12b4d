"""A model reads the diff for bugs. Code checks what it says, and it can only tighten the verdict."""
