"""From a change and a map to the tests that the change can affect."""
