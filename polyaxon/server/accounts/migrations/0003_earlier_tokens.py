"""Tokens used to lie in django-rest-knox's table, under the same hash."""

from typing import Any

from django.db import migrations

OLD_TABLE = "knox_authtoken"


def take_over(apps: Any, schema_editor: Any) -> None:
    if OLD_TABLE in schema_editor.connection.introspection.table_names():
        schema_editor.execute(
            "INSERT INTO accounts_token (user_id, name, digest, created_at, expires_at) "
            f"SELECT user_id, 'unnamed', digest, created, expiry FROM {OLD_TABLE} ORDER BY created"
        )
        schema_editor.execute(f"DROP TABLE {OLD_TABLE}")


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_tokens_and_links")]
    operations = [migrations.RunPython(take_over)]
