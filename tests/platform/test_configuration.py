import json
import logging
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured

from governance import addresses, config, home, logs
from tests.support.environment import ROOT


def test_defaults_are_safe_and_an_empty_variable_is_unset():
    read = config.read({"RIENDA_REDIS_URL": "", "RIENDA_DEBUG": " "})
    assert (read.debug, read.redis_url, read.secret_key, read.claim_seconds) == (False, None, None, 10)
    assert read.trusted_proxies == ["127.0.0.1", "::1"]


@pytest.mark.parametrize(
    ("name", "good", "bad", "complaint"),
    [
        ("RIENDA_CLAIM_SECONDS", "1.5", "soon", "valid number"),
        ("RIENDA_CLAIM_SECONDS", "10", "nan", "finite"),
        ("RIENDA_SWEEP_SECONDS", "0.1", "0", "greater than 0"),
        ("RIENDA_CURRENCY", "eur", "euro", "three-letter"),
        ("RIENDA_DATABASE_URL", "postgres://u:hunter2@db/r", "mysql://u:hunter2@db/r", "postgresql://"),
        ("RIENDA_DATABASE_URL", "postgresql:///r", "postgresql://u:hunter2@db", "database's name"),
        ("RIENDA_DATABASE_URL", "postgresql://u:hunter2%2F@db/r", "postgresql://u:hunter2/@db/r", "percent-encode"),
        ("RIENDA_REDIS_URL", "rediss://cache/2", "redis://:hunter2@cache/two", "database number"),
        ("RIENDA_SMTP_URL", "smtps://mail", "mail:25", "smtp://"),
        ("RIENDA_URL", "https://rienda.example/", "https://example.com/rienda", "no path"),
        ("RIENDA_SECRET_KEY", "k" * 50, "hunter2", "at least 50"),
        ("RIENDA_TRUSTED_PROXIES", "10.0.0.0/8, ::1", "proxy", "network"),
        ("RIENDA_LOG_LEVEL", "DEBUG", "loud", "'warning'"),
    ],
)
def test_a_bad_value_is_named_and_no_password_is_shown(name, good, bad, complaint):
    config.read({name: good})
    with pytest.raises(ImproperlyConfigured, match=f"^{name}: .*{complaint}") as refusal:
        config.read({name: bad})
    assert "hunter2" not in str(refusal.value)


def test_a_misspelt_name_is_refused_and_an_unrelated_one_is_not():
    with pytest.raises(ImproperlyConfigured, match=r"RIENDA_DATABSE_URL: .*did you mean RIENDA_DATABASE_URL"):
        config.read({"RIENDA_DATABSE_URL": "postgresql:///rienda"})
    unrelated = {"RIENDA_SHOP_ADDRESS": "x", "RIENDA_TOKEN": "x", "PATH": "x"}
    config.read(unrelated)
    assert config.unknown_variables(unrelated) == ["RIENDA_SHOP_ADDRESS"]


def test_half_of_a_pair_is_refused():
    with pytest.raises(ImproperlyConfigured, match="RIENDA_OIDC_CLIENT_ID: is needed"):
        config.read({"RIENDA_OIDC_ISSUER": "https://id.example"})


def test_urls_are_decoded():
    database = addresses.database("postgresql://app:p%40ss%2F@db:6543/rienda?sslmode=require")
    assert (database["PASSWORD"], database["PORT"], database["OPTIONS"]["sslmode"]) == ("p@ss/", 6543, "require")
    mail = addresses.smtp("smtp+starttls://me%40example.com:pw@mail")
    assert (mail["EMAIL_HOST_USER"], mail["EMAIL_PORT"], mail["EMAIL_USE_TLS"]) == ("me@example.com", 587, True)


def test_every_setting_is_documented():
    manual = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in map(config.variable, config.Config.model_fields) if f"`{name}`" not in manual] == []


def test_the_home_is_private_and_rivals_agree_on_one_secret_key(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir(mode=0o755)
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(home.secret_key, [folder] * 8))
    assert [len(key) >= 50 for key in keys] == [True]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()] == [("secret-key", 0o600)]
    assert home.secret_key(tmp_path / "another") not in keys


def test_a_home_that_cannot_be_a_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ImproperlyConfigured, match="RIENDA_HOME: cannot use"):
        home.make(tmp_path / "file")


def test_log_lines_name_the_run_hide_secrets_and_cannot_be_forged(monkeypatch):
    secret = 'pass"word'
    monkeypatch.setattr("runs.secrets.redact", lambda text: text.replace(secret, "[hidden]"))
    try:
        raise ValueError(secret)
    except ValueError:
        record = logging.LogRecord("rienda", logging.ERROR, "", 1, "used %s\nERROR forged", (secret,), sys.exc_info())
    record.run = "42"

    fields = json.loads(logs.JsonFormatter().format(record))
    assert (fields["level"], fields["run"], fields["message"]) == ("error", "42", "used [hidden]\nERROR forged")
    assert fields["exception"].endswith("ValueError: [hidden]")

    first, *rest = logs.TextFormatter().format(record).splitlines()
    assert first.endswith("ERROR rienda run=42: used [hidden]")
    assert all(line.startswith("  ") and secret not in line for line in rest)
