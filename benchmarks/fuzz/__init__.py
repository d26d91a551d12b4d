"""A mutation fuzzer for the parsers that we wrote."""
