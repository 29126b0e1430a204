from typing import Any

from django.db import migrations


def store_uncompressed(apps: Any, editor: Any) -> None:
    """Compression saves a quarter of the space, but takes a quarter of PostgreSQL's time for each batch."""
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE metrics_series ALTER tail SET STORAGE EXTERNAL")
        editor.execute("ALTER TABLE metrics_chunk ALTER points SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("metrics", "0001_initial")]
    operations = [migrations.RunPython(store_uncompressed, migrations.RunPython.noop)]
