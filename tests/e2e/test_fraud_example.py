"""The fraud example: a service, a model and broadcast rules, through all that can go wrong."""

import contextlib
import random
import shutil
import subprocess
import sys
from collections import Counter

import joblib
import pytest
import yaml

from examples.fraud.service import risk_of
from examples.fraud.train import train
from tests.support.harness import BUILD, FORMATS, ROOT
from tests.support.ports import free_port

EXAMPLE = ROOT / "examples/fraud"
THRESHOLDS = {"NZ": 0.3, "DE": 0.5}


@contextlib.contextmanager
def service_on(port):
    command = [sys.executable, EXAMPLE / "service.py", str(port), "0.02"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"listening\n"
            yield
        finally:
            process.kill()


@pytest.fixture
def model(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    joblib.dump(trained := train(), project.folder / "model.joblib")
    return trained


def verdicts_of(payments, model):
    scores = model.predict_proba([[p["amount"], risk_of(p["merchant"])] for p in payments])[:, 1]
    frauds, verdicts = Counter(), []
    for payment, score in zip(payments, scores, strict=True):
        is_fraud = score >= THRESHOLDS.get(payment["country"], 0.8)
        frauds[payment["card"]] += is_fraud
        verdict = {"score": score, "is_fraud": is_fraud, "frauds_so_far": frauds[payment["card"]]}
        verdicts.append({name: payment[name] for name in ("card", "payment_id")} | verdict)
    return verdicts


@pytest.mark.parametrize("shards", [1, 2])
def test_it_equals_a_model_across_kills_workers_and_an_outage(project, broker, model, shards):
    config = yaml.safe_load((EXAMPLE / "pipeline.yaml").read_text())
    topics, port = {name: broker.new_topic(4) for name in config["sources"]}, free_port()
    for name, topic in topics.items():
        config["sources"][name]["kafka"] |= {"brokers": topic.brokers, "topic": topic.name}
    config["operators"]["looked_up"]["params"]["service"] = f"127.0.0.1:{port}"
    del project.config["sinks"], project.config["sources"]
    project.config |= config | {"name": topic.name, "venv": sys.prefix, "shards": shards}
    rng = random.Random(1)
    payments = [
        {
            "payment_id": f"p{number:04}",
            "card": f"c{rng.randrange(40)}",
            "merchant": f"m{rng.randrange(100)}",
            "country": rng.choice(["NZ", "DE", "FR"]),
            "amount": round(rng.uniform(1, 1000), 2),
        }
        for number in range(3000)
    ]
    rules = THRESHOLDS | {"FR": 0}
    topics["rules"].send(({"country": c, "threshold": t} for c, t in rules.items()), key="country")
    topics["rules"].send_record(None, key="FR")
    topics["payments"].send(payments, key="card")

    def start(workers):
        project.config["workers"] = workers
        daemon = project.start("--available-now")
        daemon.await_metric("operator_rows_total", 400, operator="judged")
        return daemon

    with service_on(port):
        start(workers=2).kill()
        start(workers=1).kill()
        daemon = start(workers=3)
    daemon.await_metric("operator_retries_total", 64)
    with service_on(port):
        daemon.wait()

    expected = verdicts_of(payments, model)
    assert 100 < sum(verdict["is_fraud"] for verdict in expected) < 2000
    for name in FORMATS:
        found = project.read(name, "warehouse/verdicts")
        assert sorted(found, key=lambda row: row["payment_id"]) == expected
    assert project.collected("failed-payments") == []


@pytest.mark.skipif(BUILD.name in ("address", "thread"), reason="it needs a plain module")
def test_its_own_test_passes(project, model):
    env = {"PYTHONPATH": str(BUILD / "lib/python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-B", "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, check=False)
    assert b"1 passed" in done.stdout, done.stdout + done.stderr
