"""What an operator uses: probes, Prometheus metrics, logs, the doctor, backups, retention and migrations."""
