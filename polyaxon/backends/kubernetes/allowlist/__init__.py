"""What a pod may hold, whatever dialect it came in. Nothing here talks to a cluster."""
