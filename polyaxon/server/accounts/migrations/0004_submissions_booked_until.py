from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_earlier_tokens"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="submissions_booked_until",
            field=models.FloatField(db_default=0, editable=False, help_text="For their rate limit."),
        ),
    ]
