"""The agents: a change and its evidence in, findings out. None imports another or gives a verdict."""

__all__: list[str] = []
