from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("mlflow", "0004_records_as_rows")]

    operations = [migrations.RemoveField("record", "tags"), migrations.RemoveField("record", "datasets")]
