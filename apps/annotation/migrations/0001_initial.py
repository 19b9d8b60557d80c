import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tasks", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Item",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "state",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (0, "No Output"),
                            (1, "Open"),
                            (2, "Reopened"),
                            (3, "Taken"),
                            (4, "Tied"),
                            (5, "Done"),
                        ]
                    ),
                ),
                ("rulings", models.JSONField(default=dict)),
                ("judge_passed", models.BooleanField(null=True)),
                ("human_passed", models.BooleanField(null=True)),
                ("judge_share", models.FloatField(null=True)),
                (
                    "result",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tasks.result",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_username", models.CharField(max_length=150)),
                ("assigned", models.BooleanField(default=False)),
                ("label_count", models.PositiveIntegerField(default=0)),
                ("labelled_at", models.DateTimeField(null=True)),
                ("cursor", models.PositiveIntegerField(default=0)),
                ("steps", models.PositiveIntegerField(default=0)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "labels_per_sample",
                    models.PositiveSmallIntegerField(default=1, verbose_name="labels per sample"),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("size", models.PositiveIntegerField(default=0)),
                ("label_count", models.PositiveIntegerField(default=0)),
                ("labelled", models.PositiveIntegerField(default=0)),
                ("ties", models.PositiveIntegerField(default=0)),
                ("votes", models.JSONField(default=dict)),
                ("judged", models.PositiveIntegerField(default=0)),
                ("judged_passes", models.FloatField(default=0)),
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
                    "dimension",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tasks.taskdimension",
                        verbose_name="dimension",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pools",
                        to="tasks.task",
                        verbose_name="task",
                    ),
                ),
            ],
            options={
                "verbose_name": "labelling",
                "verbose_name_plural": "labelling",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Place",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Leased"), (1, "Labelled"), (2, "Skipped"), (3, "Lapsed")]
                    ),
                ),
                ("seat", models.PositiveSmallIntegerField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("step", models.PositiveIntegerField()),
                ("labels", models.JSONField(default=dict)),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="places",
                        to="annotation.item",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="places",
                        to="annotation.member",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="places",
                        to="annotation.pool",
                    ),
                ),
            ],
            options={
                "verbose_name": "human label",
            },
        ),
        migrations.AddField(
            model_name="member",
            name="pool",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="members",
                to="annotation.pool",
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="pool",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="items",
                to="annotation.pool",
            ),
        ),
        migrations.CreateModel(
            name="JudgeCheck",
            fields=[],
            options={
                "verbose_name": "judge check",
                "verbose_name_plural": "judge checks",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("annotation.pool",),
        ),
        migrations.AddConstraint(
            model_name="pool",
            constraint=models.UniqueConstraint(
                condition=models.Q(("dimension", None)),
                fields=("task",),
                name="one_own_pool_a_task",
            ),
        ),
        migrations.AddIndex(
            model_name="place",
            index=models.Index(fields=["pool", "state"], name="place_leases"),
        ),
        migrations.AddIndex(
            model_name="place",
            index=models.Index(fields=["member", "step"], name="place_history"),
        ),
        migrations.AddIndex(
            model_name="place",
            index=models.Index(fields=["member", "state", "step"], name="place_given_back"),
        ),
        migrations.AddConstraint(
            model_name="place",
            constraint=models.UniqueConstraint(fields=("item", "seat"), name="one_person_a_seat"),
        ),
        migrations.AddConstraint(
            model_name="place",
            constraint=models.UniqueConstraint(
                fields=("item", "member"), name="one_place_a_person"
            ),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("pool", "user"), name="one_member_a_user"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["pool", "state", "position"], name="item_queue"),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.UniqueConstraint(fields=("pool", "result"), name="one_item_a_result"),
        ),
    ]
