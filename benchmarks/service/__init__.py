"""`analyzer serve` under faults and load, with the tests' GitHub stand-in and a real PostgreSQL."""
