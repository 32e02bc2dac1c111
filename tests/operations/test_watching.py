import pytest
from django.db import connection
from prometheus_client.parser import text_string_to_metric_families

from governance import schema
from governance.accounts.actions import tokens
from governance.connectors.actions import save_connection
from runs.actors import operator
from tests.support.services import free_port
from tests.support.shop import Shop, lose_reply

TOKEN = "a token that only reads metrics"


def scrape(client, secret):
    return client.get("/metrics", headers={"Authorization": f"Bearer {secret}"})


def test_metrics_need_their_own_token_or_an_admins(world, client, settings):
    assert scrape(client, "").status_code == client.get("/metrics").status_code == 401
    settings.RIENDA_METRICS_TOKEN = TOKEN
    secrets = {name: tokens.issue(getattr(world, name), actor=operator()).secret for name in ("root", "admin")}
    answers = [scrape(client, secret).status_code for secret in (TOKEN, secrets["root"], secrets["admin"], TOKEN + "!")]
    assert answers == [200, 200, 403, 401]


def test_metrics_count_runs_approvals_effects_and_the_oldest_due_run(world, client, settings):
    settings.RIENDA_METRICS_TOKEN = TOKEN
    shop = Shop(look_up=False)
    shop.script = [lose_reply]
    uncertain, _ = (world.start(shop.agent, {"orders": [order]}) for order in "12")
    world.skip(40)
    world.approve(uncertain)
    world.create(shop.agent, {"orders": []})
    world.skip(5)

    families = text_string_to_metric_families(scrape(client, TOKEN).text)
    found = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert {name: value for name, value in found.items() if value} == {
        ("rienda_runs", "", "prepared"): 1,
        ("rienda_runs", "approval", "waiting"): 1,
        ("rienda_runs", "blocked", "effect_uncertain"): 1,
        ("rienda_oldest_due_run_seconds",): 5,
        ("rienda_approvals_pending",): 1,
        ("rienda_oldest_approval_seconds",): 45,
        ("rienda_approval_wait_seconds", "median"): 40,
        ("rienda_approval_wait_seconds", "max"): 40,
        ("rienda_unresolved_effects", "uncertain"): 1,
    }
    assert ("rienda_deliveries", "failed") in found


@pytest.mark.postgresql
def test_the_server_is_alive_but_not_ready_without_its_database(db, client, monkeypatch):
    assert client.get("/readyz").status_code == 200
    with monkeypatch.context() as patch:
        patch.setattr(schema, "pending", lambda: ["runs.0099_later"])
        assert "behind" in client.get("/readyz").json()["detail"]
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "PORT", free_port())
    assert (client.get("/readyz").status_code, client.get("/healthz").status_code) == (503, 200)


def verdicts(done):
    return {tuple(line.split()[:2]) for line in done.stdout.splitlines()}


@pytest.mark.postgresql
def test_doctor_passes_a_sound_deployment_and_names_each_fault(deployment, tmp_path):
    save_connection("docs", "files", str(tmp_path), actor=operator())
    worker = deployment.worker(RIENDA_CLAIM_SECONDS=600)
    sound = deployment.run("doctor", RIENDA_CLAIM_SECONDS=600)
    assert {name for verdict, name in verdicts(sound) if verdict == "ok"} == {
        *("database", "broker", "workers", "storage", "keys", "agents", "connections")
    }

    worker.terminate().wait()
    deployment.redis.stop()
    tmp_path.rmdir()
    deployment.add_agents("def broken(:")
    (deployment.home / "keys/signing-0001.pem").write_text("damaged")
    ill = deployment.run("doctor", check=False)
    assert (ill.returncode, ill.stderr.splitlines()[-1]) == (1, "Failed: broker, workers, keys, agents, connections.")


def test_doctor_reports_a_database_that_it_cannot_reach(new_installation):
    done = new_installation.run("doctor", check=False, RIENDA_DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/none")
    assert {("failed", "database"), ("skipped", "workers"), ("ok", "storage")} <= verdicts(done)
