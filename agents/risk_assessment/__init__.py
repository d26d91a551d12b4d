"""Gathers what `arbitration.risk` needs to assess a change. It runs beside the four agents, and has no findings."""
