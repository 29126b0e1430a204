"""What `bulk_create(update_conflicts=True)` does, without building an expression for each value."""

from collections.abc import Sequence

from django.db import connection
from django.db.models import Model

ROWS_AT_ONCE = 500


def upsert(rows: Sequence[Model], key: Sequence[str], changing: Sequence[str]) -> None:
    """For numbers, texts and bytes. `key` is a unique constraint's columns, and `changing` all others but the id."""
    names = [*key, *changing]
    changes = ", ".join(f'"{name}" = EXCLUDED."{name}"' for name in changing)
    marks = f"({', '.join(['%s'] * len(names))})"
    with connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = rows[start : start + ROWS_AT_ONCE]
            cursor.execute(
                f"INSERT INTO {rows[0]._meta.db_table} ({_quoted(names)}) VALUES {', '.join([marks] * len(part))}"
                f" ON CONFLICT ({_quoted(key)}) DO UPDATE SET {changes}",
                [getattr(row, name) for row in part for name in names],
            )


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
