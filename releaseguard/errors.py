"""The error that users can fix."""


class InputError(Exception):
    """Bad usage, config or input. The message names the thing, its place and the fix; the command exits 2."""
