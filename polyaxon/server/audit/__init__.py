"""Who submitted, stopped, deleted or changed access."""
