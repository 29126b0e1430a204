"""What keeps the store over the years: backups, upgrades and retention."""
