from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="archived",
            field=models.BooleanField(default=False, help_text="Lists leave it out."),
        ),
        migrations.AddField(
            model_name="experiment",
            name="bookmarked_by",
            field=models.ManyToManyField(blank=True, related_name="bookmarks", to=settings.AUTH_USER_MODEL),
        ),
    ]
