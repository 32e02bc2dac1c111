import uuid
from decimal import Decimal

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import runs.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=40, unique=True)),
                ("kind", models.CharField(default="custom", max_length=20)),
                ("address", models.TextField(default="")),
                ("settings", runs.models.fields.JsonText(default=dict)),
                ("secrets", runs.models.fields.JsonText(default=dict)),
                ("catalog", runs.models.fields.JsonText(default=dict)),
                ("version", models.IntegerField(default=1)),
                ("moves", models.IntegerField(default=0)),
                ("moved_at", models.DateTimeField(null=True)),
                ("changed_at", models.DateTimeField()),
                ("tested_at", models.DateTimeField(null=True)),
                ("test_outcome", runs.models.fields.JsonText(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, unique=True)),
                ("agents", runs.models.fields.JsonText(default=dict)),
                ("problems", runs.models.fields.JsonText(default=list)),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("stopped_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("kind", models.CharField(default="hosted", max_length=10)),
                ("created_at", models.DateTimeField()),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("viewer_of_agent", "Is viewer of the agent"),
                    ("owner_of_agent", "Is owner of the agent"),
                    ("reviewer_of_agent", "Is reviewer of the agent"),
                    ("admin_of_agent", "Is admin of the agent"),
                ],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("spec", runs.models.fields.JsonText()),
                ("created_at", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="definitions", to="runs.agent"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="definition",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.definition"
            ),
        ),
        migrations.CreateModel(
            name="Effect",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=300)),
                ("key", models.CharField(max_length=64, unique=True)),
                ("tool", models.CharField(max_length=110)),
                ("position", models.IntegerField()),
                ("executor", models.CharField(default="rienda", max_length=6)),
                ("asked_digest", models.CharField(max_length=64)),
                ("asked", runs.models.fields.JsonText(default=dict)),
                ("accepted_digest", models.CharField(default="", max_length=64)),
                ("edited", models.BooleanField(default=False)),
                ("text", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("amount", runs.models.fields.DecimalText(null=True)),
                ("currency", models.TextField(default="")),
                ("cost", runs.models.fields.DecimalText(default=Decimal("0"))),
                ("headline", models.TextField()),
                ("why", models.TextField(default="")),
                ("risk", models.CharField(max_length=4)),
                ("handling", runs.models.fields.JsonText(default=dict)),
                ("observed", runs.models.fields.JsonText(null=True)),
                ("kept", models.BooleanField(default=False)),
                ("state", models.CharField(default="proposed", max_length=10)),
                ("attempt", models.IntegerField(default=0)),
                ("stored_result", runs.models.fields.JsonText(null=True)),
                ("altered", models.BooleanField(default=False)),
                ("error", runs.models.fields.JsonText(null=True)),
                ("looked", runs.models.fields.JsonText(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("looks", models.IntegerField(default=0)),
                ("reason_code", models.CharField(default="", max_length=20)),
                ("reason_detail", models.TextField(default="")),
                ("reason_about", runs.models.fields.JsonText(default=dict)),
                ("due_at", models.DateTimeField(null=True)),
                ("stuck", models.BooleanField(default=False)),
                ("resend", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("finished_position", models.IntegerField(default=0)),
                (
                    "repeat_of",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.effect"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("by", models.TextField()),
                ("start_id", models.CharField(default="", max_length=200)),
                ("authority", runs.models.fields.JsonText(default=dict)),
                ("outcome", models.CharField(default="", max_length=12)),
                ("known_by", models.CharField(default="", max_length=8)),
                ("error", runs.models.fields.JsonText(null=True)),
                ("late", runs.models.fields.JsonText(null=True)),
                ("started_at", models.DateTimeField()),
                ("abandoned_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "effect",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="runs.effect",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("at", models.DateTimeField()),
                ("kind", models.CharField(max_length=40)),
                ("actor", models.TextField()),
                ("tool", models.CharField(default="", max_length=110)),
                ("data", runs.models.fields.JsonText(default=dict)),
                ("hash", models.CharField(max_length=64)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.agent",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.event"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Resource",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("turn", models.BigIntegerField(default=0)),
                ("waiters", runs.models.fields.JsonText(default=list)),
                (
                    "holder",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.effect"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("key", models.CharField(max_length=200, null=True)),
                ("request_digest", models.CharField(max_length=64)),
                ("input_digest", models.CharField(max_length=64)),
                ("objective", models.TextField()),
                ("contract_text", models.TextField()),
                ("revision", models.IntegerField(default=1)),
                ("state", models.CharField(default="prepared", max_length=12)),
                ("reason_code", models.CharField(default="", max_length=20)),
                ("reason_detail", models.TextField(default="")),
                ("reason_about", runs.models.fields.JsonText(default=dict)),
                ("suspended", runs.models.fields.JsonText(null=True)),
                ("ending", runs.models.fields.JsonText(null=True)),
                ("stored_result", runs.models.fields.JsonText(null=True)),
                ("verification", runs.models.fields.JsonText(null=True)),
                ("wake_at", models.DateTimeField(null=True)),
                ("claimed_by", models.CharField(default="", max_length=200)),
                ("claim_expires_at", models.DateTimeField(null=True)),
                ("epoch", models.IntegerField(default=0)),
                ("last_write", models.CharField(default="", max_length=40)),
                ("crashes", models.IntegerField(default=0)),
                ("generation", models.IntegerField(default=0)),
                ("spent_cost", runs.models.fields.DecimalText(default=Decimal("0"))),
                ("spent_tokens", models.BigIntegerField(default=0)),
                ("spent_steps", models.BigIntegerField(default=0)),
                ("reserved", runs.models.fields.JsonText(default=dict)),
                ("effects_started", models.IntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                ("denials", models.IntegerField(default=0)),
                ("steps_since_checkpoint", models.IntegerField(default=0)),
                ("seconds_since_checkpoint", models.FloatField(default=0)),
                ("effects_since_checkpoint", models.IntegerField(default=0)),
                ("stalls", models.IntegerField(default=0)),
                ("slowed_until", models.DateTimeField(null=True)),
                ("progress_count", models.IntegerField(default=0)),
                ("activity", models.TextField(default="")),
                ("has_workdir", models.BooleanField(default=False)),
                ("version", models.IntegerField(default=0)),
                ("head", models.CharField(default="", max_length=64)),
                ("created_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("changed_at", models.DateTimeField()),
                ("contact_at", models.DateTimeField(null=True)),
                ("progress_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("pruned_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="runs.agent",
                    ),
                ),
                (
                    "definition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.definition",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="runs", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "undoes",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="undo_runs",
                        to="runs.effect",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("viewer_of_run", "Is viewer of the run"),
                    ("owner_of_run", "Is owner of the run"),
                    ("reviewer_of_run", "Is reviewer of the run"),
                    ("admin_of_run", "Is admin of the run"),
                ],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sealed", runs.models.fields.JsonText()),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="receipt", to="runs.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="event",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="events",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="effect",
            name="run",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="effects", to="runs.run"
            ),
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=300)),
                ("position", models.IntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("summary", models.TextField()),
                ("evidence", runs.models.fields.JsonText(default=list)),
                ("decisions", runs.models.fields.JsonText(default=list)),
                ("blockers", runs.models.fields.JsonText(default=list)),
                ("depends_on", runs.models.fields.JsonText(default=list)),
                ("next", models.TextField(default="")),
                ("spend", runs.models.fields.JsonText(default=dict)),
                ("material", models.BooleanField()),
                ("superseded", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checkpoints",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Charge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=300)),
                ("cost", runs.models.fields.DecimalText()),
                ("tokens", models.BigIntegerField()),
                ("total_cost", runs.models.fields.DecimalText()),
                ("total_tokens", models.BigIntegerField()),
                ("created_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="charges", to="runs.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("name", models.CharField(max_length=320)),
                ("size", models.BigIntegerField()),
                ("media_type", models.CharField(max_length=200)),
                ("position", models.IntegerField()),
                ("superseded", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="artifacts",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RunGroupRole",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content_object", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.run")),
                ("group", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.group")),
                ("permission", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.permission")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="RunUserRole",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content_object", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.run")),
                ("permission", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.permission")),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=300)),
                ("kind", models.CharField(max_length=10)),
                ("tool", models.CharField(default="", max_length=110)),
                ("position", models.IntegerField()),
                ("inputs", runs.models.fields.JsonText(default=dict)),
                ("state", models.CharField(max_length=8)),
                ("arguments", runs.models.fields.JsonText(null=True)),
                ("resources", runs.models.fields.JsonText(default=list)),
                ("stored_result", runs.models.fields.JsonText(null=True)),
                ("result_digest", models.CharField(default="", max_length=64)),
                ("fingerprint", models.CharField(default="", max_length=64)),
                ("fingerprint_position", models.IntegerField(default=0)),
                ("effects_before", models.IntegerField(default=0)),
                ("error", runs.models.fields.JsonText(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(null=True)),
                ("by_verifier", models.BooleanField(default=False)),
                ("superseded", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="runs.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AgentGroupRole",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content_object", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.agent")),
                ("group", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.group")),
                ("permission", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.permission")),
            ],
            options={
                "abstract": False,
                "unique_together": {("group", "permission", "content_object")},
            },
        ),
        migrations.CreateModel(
            name="AgentUserRole",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content_object", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.agent")),
                ("permission", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.permission")),
                ("user", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "abstract": False,
                "unique_together": {("user", "permission", "content_object")},
            },
        ),
        migrations.AddConstraint(
            model_name="definition",
            constraint=models.UniqueConstraint(fields=("agent", "digest"), name="definition_once"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("effect", "number"), name="attempt_number_once"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="run_due"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("claim_expires_at__isnull", False)), fields=["claim_expires_at"], name="run_claimed"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state", "id"], name="run_by_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["reason_code", "agent"], name="run_by_reason"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["agent", "id"], name="run_by_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("finished_at", None)), fields=["agent"], name="run_unfinished"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("agent", "key"), name="run_key_once"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "blocked",
                            "cancelled",
                            "cancelling",
                            "completed",
                            "failed",
                            "paused",
                            "prepared",
                            "running",
                            "waiting",
                        ],
                    )
                ),
                name="run_state_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("claimed_by", ""),
                        ("finished_at__isnull", False),
                        ("state__in", ["cancelled", "completed", "failed"]),
                        ("wake_at", None),
                    ),
                    models.Q(
                        models.Q(("state__in", ["cancelled", "completed", "failed"]), _negated=True),
                        ("finished_at", None),
                    ),
                    _connector="OR",
                ),
                name="run_finished_is_still",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state__in", ["blocked", "waiting"]), _negated=True),
                    models.Q(("reason_code", ""), _negated=True),
                    _connector="OR",
                ),
                name="run_wait_has_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="evidence",
            constraint=models.UniqueConstraint(fields=("run", "digest"), name="evidence_once"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["agent", "id"], name="event_by_agent"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="event_number_once"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(
                condition=models.Q(("run", None)), fields=("number",), name="deployment_event_number_once"
            ),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["run", "digest"], name="effect_repeats"),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["state", "run"], name="effect_by_state"),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(condition=models.Q(("kept", True)), fields=["run"], name="effect_kept"),
        ),
        migrations.AddConstraint(
            model_name="effect",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="effect_name_once"),
        ),
        migrations.AddConstraint(
            model_name="effect",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        ["conflict", "denied", "failed", "proposed", "started", "succeeded", "uncertain", "withdrawn"],
                    )
                ),
                name="effect_state_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="effect",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("attempt__gt", 0), ("state__in", ["denied", "failed", "proposed", "withdrawn"]), _connector="OR"
                ),
                name="effect_applied_was_attempted",
            ),
        ),
        migrations.AddIndex(
            model_name="checkpoint",
            index=models.Index(fields=["run", "position"], name="checkpoint_in_order"),
        ),
        migrations.AddConstraint(
            model_name="checkpoint",
            constraint=models.UniqueConstraint(
                condition=models.Q(("superseded", False)), fields=("run", "name"), name="checkpoint_name_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="artifact",
            constraint=models.UniqueConstraint(fields=("run", "sha256"), name="artifact_once"),
        ),
        migrations.AlterUniqueTogether(
            name="rungrouprole",
            unique_together={("group", "permission", "content_object")},
        ),
        migrations.AlterUniqueTogether(
            name="runuserrole",
            unique_together={("user", "permission", "content_object")},
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["run", "position"], name="step_in_order"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                condition=models.Q(("superseded", False)), fields=("run", "name"), name="step_name_once"
            ),
        ),
    ]
