from decimal import Decimal

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import runs.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Halt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.CharField(default="", max_length=110)),
                ("reason", models.TextField()),
                ("by", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("lifted_at", models.DateTimeField(db_index=True, null=True)),
                ("lifted_by", models.TextField(default="")),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tools", runs.models.fields.JsonText()),
                ("resources", runs.models.fields.JsonText()),
                ("risk", models.CharField(max_length=4)),
                ("max_uses", models.IntegerField(null=True)),
                ("max_amount", runs.models.fields.DecimalText(null=True)),
                ("currency", models.TextField(default="")),
                ("uses", models.IntegerField(default=0)),
                ("amount_used", runs.models.fields.DecimalText(default=Decimal("0"))),
                ("issuer_role", models.CharField(max_length=8)),
                ("renewer_role", models.CharField(default="", max_length=8)),
                ("renewals", models.IntegerField(default=0)),
                ("seconds", models.IntegerField()),
                ("progress_count", models.IntegerField(default=0)),
                ("position", models.IntegerField()),
                ("revoked_position", models.IntegerField(null=True)),
                ("issued_at", models.DateTimeField()),
                ("vouched_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_by", models.TextField(default="")),
                ("ended_why", models.TextField(default="")),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="PolicyVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.IntegerField()),
                ("document", runs.models.fields.JsonText()),
                ("by", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Scope",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.CharField(max_length=110)),
                ("terms", runs.models.fields.JsonText()),
                ("sentence", models.TextField()),
                ("uses", models.IntegerField(default=0)),
                ("amount_used", runs.models.fields.DecimalText(default=Decimal("0"))),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_why", models.TextField(default="")),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Use",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("approves", models.BooleanField()),
                ("note", models.TextField(default="")),
                ("review_digest", models.CharField(max_length=64)),
                ("scope", runs.models.fields.JsonText(null=True)),
                ("counts", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("state", models.CharField(default="pending", max_length=10)),
                ("tool", models.CharField(max_length=110)),
                ("rule", models.TextField()),
                ("card", runs.models.fields.JsonText()),
                ("requested_at", models.DateTimeField()),
                ("decide_by", models.DateTimeField()),
                ("decided_at", models.DateTimeField(null=True)),
                ("use_by", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_why", models.TextField(default="")),
                (
                    "barred",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
