"""Which services depend on the one that changes, according to the repository's PlantUML diagrams."""
