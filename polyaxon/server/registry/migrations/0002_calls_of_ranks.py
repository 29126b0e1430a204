import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="registration",
            name="attempt",
            field=models.PositiveIntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name="registration",
            name="name",
            field=models.CharField(db_default="", max_length=300),
        ),
        migrations.AddField(
            model_name="registration",
            name="rank",
            field=models.PositiveIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="registration",
            name="ranks",
            field=models.PositiveIntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name="registration",
            name="received_at",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(), default=django.utils.timezone.now
            ),
        ),
        migrations.AddField(
            model_name="registration",
            name="turn",
            field=models.PositiveIntegerField(
                db_default=0, help_text="How often its rank has called for that name before."
            ),
        ),
        migrations.AddField(
            model_name="registration",
            name="version",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="registry.modelversion"
            ),
        ),
    ]
