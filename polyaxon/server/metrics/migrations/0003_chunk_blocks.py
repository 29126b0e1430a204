from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("metrics", "0002_uncompressed_points"),
    ]

    operations = [
        migrations.AddField(
            model_name="chunk",
            name="blocks",
            field=models.BinaryField(
                help_text="Their means and ranges, for charts. Without, points are read.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="chunk",
            name="sketch",
            field=models.BinaryField(help_text="Their extremes, from which a long series is thinned."),
        ),
    ]
