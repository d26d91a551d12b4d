"""May a bot approve this? `judge` answers from a `Case`, which is plain data and so can be judged again later."""
