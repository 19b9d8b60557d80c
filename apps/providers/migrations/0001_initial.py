import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import apps.providers.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LanguageModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "preset",
                    models.CharField(
                        choices=apps.providers.models.list_presets,
                        default="other",
                        max_length=30,
                        verbose_name="provider",
                    ),
                ),
                ("base_url", models.CharField(blank=True, max_length=500, verbose_name="base URL")),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="model id")),
                ("encrypted_key", models.TextField(blank=True, editable=False)),
                ("api_key_env", models.CharField(blank=True, editable=False, max_length=200)),
                ("key_url", models.CharField(blank=True, editable=False, max_length=500)),
                (
                    "concurrency",
                    models.PositiveIntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1024),
                        ],
                        verbose_name="concurrency",
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="requests per minute",
                    ),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=14,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="price of a million input tokens",
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        max_digits=14,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="price of a million output tokens",
                    ),
                ),
                (
                    "accepted_parameters",
                    models.JSONField(
                        blank=True,
                        default=apps.providers.models.list_parameters,
                        verbose_name="accepted parameters",
                    ),
                ),
                (
                    "token_limit_field",
                    models.CharField(
                        choices=[
                            ("max_tokens", "max_tokens"),
                            ("max_completion_tokens", "max_completion_tokens"),
                        ],
                        default="max_tokens",
                        max_length=30,
                        verbose_name="token limit field",
                    ),
                ),
                (
                    "extra_body",
                    models.JSONField(blank=True, default=dict, verbose_name="extra body fields"),
                ),
                ("stream", models.BooleanField(default=False, verbose_name="stream replies")),
                (
                    "timeout",
                    models.FloatField(
                        default=600,
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="time limit of a call, in seconds",
                    ),
                ),
                ("from_task_file", models.BooleanField(default=False, editable=False)),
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
                "verbose_name": "model",
                "verbose_name_plural": "models",
                "ordering": ["name"],
            },
        ),
    ]
