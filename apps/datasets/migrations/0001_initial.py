import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import apps.datasets.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("evaluation", "Evaluation set"),
                            ("inference", "Inference result set"),
                        ],
                        default="evaluation",
                        max_length=20,
                        verbose_name="kind",
                    ),
                ),
                ("is_benchmark", models.BooleanField(default=False, editable=False)),
                ("last_number", models.PositiveIntegerField(default=0, editable=False)),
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
                "verbose_name": "dataset",
                "verbose_name_plural": "datasets",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="DatasetVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(default=0, verbose_name="version")),
                ("published", models.BooleanField(default=False, verbose_name="published")),
                ("sample_count", models.PositiveIntegerField(default=0, verbose_name="samples")),
                ("has_outputs", models.BooleanField(default=False)),
                ("columns", models.JSONField(default=list)),
                ("missing_references", models.PositiveIntegerField(default=0)),
                ("missing_outputs", models.PositiveIntegerField(default=0)),
                ("duplicate_prompts", models.PositiveIntegerField(default=0)),
                ("content_hash", models.CharField(blank=True, max_length=64)),
                ("source", models.JSONField(default=dict)),
                ("heartbeat", models.DateTimeField(null=True)),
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
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="datasets.dataset",
                    ),
                ),
            ],
            options={
                "verbose_name": "dataset version",
                "verbose_name_plural": "dataset versions",
                "ordering": ["-dataset_id", "-number"],
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("prompt", models.TextField(blank=True)),
                ("references", models.JSONField(default=list)),
                ("output", models.TextField(blank=True, null=True)),
                ("category", models.TextField(blank=True)),
                ("system", models.TextField(blank=True)),
                ("messages", models.JSONField(default=list)),
                ("tools", apps.datasets.models.OrderedJSONField(default=list)),
                ("extra", models.JSONField(default=dict)),
                ("pair_key", models.BigIntegerField(default=0)),
                ("flag", models.CharField(blank=True, max_length=10)),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="datasets.datasetversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("filename", models.CharField(max_length=255)),
                ("stored_name", models.CharField(max_length=32)),
                ("name", models.CharField(max_length=100)),
                ("options", models.JSONField(default=dict)),
                ("publish", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[("running", "Running"), ("stopped", "Stopped"), ("done", "Done")],
                        default="stopped",
                        max_length=10,
                    ),
                ),
                ("samples", models.PositiveIntegerField(default=0)),
                ("fraction", models.FloatField(default=0)),
                ("error", models.TextField(blank=True)),
                ("needs_choice", models.BooleanField(default=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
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
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="datasets.dataset",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="uploads",
                        to="datasets.datasetversion",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="datasetversion",
            constraint=models.UniqueConstraint(
                models.F("dataset"), models.F("number"), name="one_version_a_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="sample",
            constraint=models.UniqueConstraint(
                fields=("version", "position"), name="one_sample_a_position"
            ),
        ),
    ]
