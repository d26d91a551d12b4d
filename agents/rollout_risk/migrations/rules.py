"""The migration rules as one detector."""

from agents.rollout_risk.migrations import history_rules, operation_rules
from agents.rollout_risk.migrations.changes import migration_changes
from agents.rollout_risk.rule import Detector

DETECTOR = Detector("migrations", migration_changes, (*operation_rules.RULES, *history_rules.RULES))
