"""What agents share: trees, history, parsers and secret redaction."""

from agents.evidence.evidence import Evidence as Evidence
