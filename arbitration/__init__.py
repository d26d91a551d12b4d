"""The data that agents exchange and the rules that turn it into a verdict. Pure: no I/O, clock or asyncio."""

__all__: list[str] = []
