"""The audit trail: who submitted, stopped, deleted or changed access."""
