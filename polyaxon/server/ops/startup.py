"""Lets the parts of a production server, and its database, be started in any order."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection

from polyaxon.server.ops.schema import NewerStore, pending_migrations, refuse_newer_store

logger = logging.getLogger(__name__)


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """Exits on SIGTERM, which a container's first process otherwise ignores."""
    earlier = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@_ending_on_sigterm()
def await_schema() -> None:
    if settings.IN_PROCESS_BROKER:
        raise CommandError("Separate processes need POLYAXON_BROKER_URL to reach each other.")
    await_database()
    if pending := pending_migrations():
        logger.info("Waiting for `migrate` to apply %s migrations", len(pending))
    while pending_migrations():
        time.sleep(1)
    try:
        refuse_newer_store()
    except NewerStore as error:
        raise CommandError(str(error)) from None
    connection.close()


@_ending_on_sigterm()
def await_database() -> None:
    """Waits until PostgreSQL accepts a connection. It bypasses the pool, whose error would hide the cause."""
    while connection.vendor == "postgresql":
        try:
            psycopg.connect(**connection.get_connection_params()).close()
            return
        except psycopg.OperationalError as error:
            logger.warning("Waiting for the database: %s", " ".join(str(error).split()))
            time.sleep(2)
