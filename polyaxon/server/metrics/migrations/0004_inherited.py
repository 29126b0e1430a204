from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("metrics", "0003_chunk_blocks"),
    ]

    operations = [
        migrations.AddField(
            model_name="series",
            name="logged_by",
            field=models.PositiveBigIntegerField(help_text="The deleted run that it was inherited from.", null=True),
        ),
        migrations.AddField(
            model_name="series",
            name="logged_in_attempt",
            field=models.PositiveIntegerField(help_text="Of that run.", null=True),
        ),
    ]
