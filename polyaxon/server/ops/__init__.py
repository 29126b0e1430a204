"""What an operator watches: health, Prometheus metrics, logs and the doctor."""
