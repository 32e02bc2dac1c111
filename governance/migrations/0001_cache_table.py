from django.core.management import call_command
from django.db import migrations


def create_cache_table(apps, schema_editor):
    call_command("createcachetable", "rienda_cache", database=schema_editor.connection.alias, verbosity=0)


def drop_cache_table(apps, schema_editor):
    schema_editor.execute("DROP TABLE rienda_cache")


class Migration(migrations.Migration):
    initial = True
    operations = [migrations.RunPython(create_cache_table, drop_cache_table)]
