import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import apps.dimensions.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("providers", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dimension",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        error_messages={"unique": "A dimension with this name already exists."},
                        max_length=20,
                        unique=True,
                        verbose_name="name",
                    ),
                ),
                (
                    "description",
                    models.CharField(blank=True, max_length=100, verbose_name="description"),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=apps.dimensions.models.list_kind_choices,
                        max_length=40,
                        verbose_name="kind",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="created by",
                    ),
                ),
            ],
            options={
                "verbose_name": "dimension",
                "verbose_name_plural": "dimensions",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="DimensionRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(default=1)),
                ("sequence", models.PositiveIntegerField(default=1)),
                ("name", models.CharField(max_length=20)),
                ("description", models.CharField(blank=True, max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=apps.dimensions.models.list_kind_choices, max_length=40
                    ),
                ),
                ("settings", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "dimension",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="revisions",
                        to="dimensions.dimension",
                    ),
                ),
                (
                    "judge",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="providers.languagemodel",
                    ),
                ),
            ],
            options={
                "verbose_name": "dimension",
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("dimension", "number"), name="one_revision_a_number"
                    )
                ],
            },
        ),
    ]
