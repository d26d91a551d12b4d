"""What could go wrong when this change is rolled out."""
