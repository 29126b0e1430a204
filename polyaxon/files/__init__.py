"""What the readers of folders, archives and buckets share. It opens nothing itself."""
