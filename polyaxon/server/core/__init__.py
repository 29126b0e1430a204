"""What every part of the server uses: the settings, Celery, errors and database helpers."""
