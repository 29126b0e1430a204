"""The control loop: Celery workers reconcile experiments and admit them, and the monitor tells them when."""
