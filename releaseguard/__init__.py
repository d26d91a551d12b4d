"""ReleaseGuard: a pull-request gate that says which changes need a person, and why."""

__version__ = "0.2.0"
__all__ = ["__version__"]
