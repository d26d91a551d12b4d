"""The shape of each agent's `metadata`. The keys are part of the JSON report."""
