import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("datasets", "0001_initial"),
        ("dimensions", "0001_initial"),
        ("providers", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Purge",
            fields=[
                ("task_id", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=50, verbose_name="name")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("terminated", "Terminated"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("model_name", models.CharField(max_length=200, verbose_name="model")),
                ("model_settings", models.JSONField(default=dict)),
                (
                    "outputs",
                    models.CharField(
                        choices=[
                            ("model", "The model is called"),
                            ("dataset", "From the inference result set"),
                            ("task", "From another task"),
                        ],
                        default="model",
                        max_length=10,
                    ),
                ),
                ("parameters", models.JSONField(default=dict)),
                ("system_prompt", models.TextField(blank=True)),
                ("prompt_template", models.TextField(blank=True)),
                ("repeats", models.PositiveSmallIntegerField(default=1)),
                (
                    "budget",
                    models.DecimalField(
                        blank=True,
                        decimal_places=12,
                        max_digits=28,
                        null=True,
                        verbose_name="budget",
                    ),
                ),
                ("is_trial", models.BooleanField(default=False)),
                ("form_key", models.CharField(max_length=64, null=True, unique=True)),
                ("samples", models.PositiveIntegerField()),
                ("done", models.PositiveIntegerField(default=0)),
                ("unanswered", models.PositiveIntegerField(default=0)),
                ("retries", models.PositiveIntegerField(default=0)),
                (
                    "inference_cost",
                    models.DecimalField(decimal_places=12, max_digits=28, null=True),
                ),
                ("judge_cost", models.DecimalField(decimal_places=12, max_digits=28, null=True)),
                ("cost_is_partial", models.BooleanField(default=False)),
                (
                    "inherited_cost",
                    models.DecimalField(decimal_places=12, max_digits=28, null=True),
                ),
                ("output_cost_is_partial", models.BooleanField(default=False)),
                ("summary", models.JSONField(default=dict)),
                ("awaiting_labels", models.BooleanField(default=False)),
                ("label_edits", models.PositiveIntegerField(default=0)),
                ("summarized_edits", models.PositiveIntegerField(default=0)),
                ("foreground", models.BooleanField(default=False)),
                ("redo", models.BooleanField(default=False)),
                ("unsettled", models.BooleanField(default=False)),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lease_owner", models.CharField(blank=True, max_length=32)),
                ("lease_expires_at", models.DateTimeField(db_index=True, null=True)),
                ("crashes", models.PositiveSmallIntegerField(default=0)),
                ("resumed_at", models.DateTimeField(null=True)),
                ("resumed_done", models.PositiveIntegerField(default=0)),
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
                    "dataset_version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="datasets.datasetversion",
                        verbose_name="dataset",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="tasks",
                        to="providers.languagemodel",
                        verbose_name="model",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="rescores",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "verbose_name": "task",
                "verbose_name_plural": "tasks",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, unique=True, verbose_name="name")),
                ("embedded", models.BooleanField()),
                ("processes", models.PositiveSmallIntegerField(verbose_name="processes")),
                ("started_at", models.DateTimeField(auto_now_add=True, verbose_name="started")),
                ("seen_at", models.DateTimeField(verbose_name="last seen")),
            ],
            options={
                "verbose_name": "worker",
                "verbose_name_plural": "workers",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("repeat", models.PositiveSmallIntegerField()),
                ("output", models.TextField(null=True)),
                ("reasoning", models.TextField(blank=True)),
                (
                    "flag",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("empty", "Empty reply"),
                            ("truncated", "Cut off"),
                            ("filtered", "Filtered by the provider"),
                        ],
                        max_length=10,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("latency_ms", models.FloatField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("cost", models.FloatField(null=True)),
                (
                    "sample",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="datasets.sample",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="results",
                        to="tasks.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScoreSheet",
            fields=[
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sheet",
                        serialize=False,
                        to="tasks.task",
                    ),
                ),
                ("statistics", models.JSONField()),
                ("arrays", models.BinaryField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Part",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("benchmark", models.CharField(blank=True, max_length=30)),
                ("start", models.PositiveIntegerField()),
                ("count", models.PositiveIntegerField()),
                ("positions", models.JSONField(null=True)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="datasets.datasetversion",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "ordering": ["start"],
            },
        ),
        migrations.CreateModel(
            name="ModelShare",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slots", models.PositiveIntegerField(default=0)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="providers.languagemodel",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shares",
                        to="tasks.task",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TaskDimension",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slot", models.PositiveSmallIntegerField()),
                ("name", models.CharField(max_length=20)),
                ("kind", models.CharField(max_length=30)),
                ("settings", models.JSONField()),
                ("judge_settings", models.JSONField(default=dict)),
                (
                    "judge",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="providers.languagemodel",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="task_uses",
                        to="dimensions.dimensionrevision",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dimensions",
                        to="tasks.task",
                    ),
                ),
            ],
            options={
                "ordering": ["slot"],
            },
        ),
        migrations.CreateModel(
            name="Score",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("points", models.FloatField(null=True)),
                ("value", models.FloatField(null=True)),
                ("passed", models.BooleanField(null=True)),
                ("label", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("raw", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("cost", models.FloatField(null=True)),
                (
                    "result",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="scores",
                        to="tasks.result",
                    ),
                ),
                (
                    "dimension",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tasks.taskdimension",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="result",
            constraint=models.UniqueConstraint(
                fields=("task", "sample", "repeat"), name="one_result_a_repeat"
            ),
        ),
        migrations.AddConstraint(
            model_name="modelshare",
            constraint=models.UniqueConstraint(fields=("task", "model"), name="one_share_a_model"),
        ),
        migrations.AddConstraint(
            model_name="taskdimension",
            constraint=models.UniqueConstraint(
                fields=("task", "slot"), name="one_dimension_a_slot"
            ),
        ),
        migrations.AddConstraint(
            model_name="score",
            constraint=models.UniqueConstraint(
                fields=("result", "dimension"), name="one_score_a_dimension"
            ),
        ),
    ]
