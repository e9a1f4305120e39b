"""The Dockerfile's steps, taken by a script, and the other files as their own tools read them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.operations.machine import Machine, run
from tests.support.harness import ROOT, VALIDATOR, tailrace, wait_until

DEPLOY = ROOT / "deploy"
SECRETS = {"TAILRACE_TOKEN": "0123456789abcdef"}


def lend_tools(machine):
    """What `dev` would download and compile afresh, so that the build needs only minutes."""
    cache = run("ccache", "--get-config", "cache_dir").strip()
    home = os.environ["TAILRACE_DEV_HOME"]
    record = json.loads(next(Path(home).glob("tools-*/conda-meta/python-3*.json")).read_text())
    for folder in (cache, home, Path(record["extracted_package_dir"]).parents[1]):
        machine.share(Path(folder))
    machine.env |= {"TAILRACE_DEV_HOME": home, "CCACHE_DIR": cache, "HOME": "/root"}


def build_image(debian, new_folder):
    """Returns the last stage, and what the instructions that change no file say."""
    text = (DEPLOY / "container/Dockerfile").read_text().replace("\\\n", "")
    stages, settings = {}, {}
    for word, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        match word, rest.split():
            case "FROM", ["debian:bookworm-slim", *name]:
                stage = stages[name[-1] if name else ""] = Machine(debian, new_folder("stage"))
                if name:
                    lend_tools(stage)
            case "RUN", _:
                stage.sh(rest)
            case "WORKDIR", [folder]:
                stage.folder = folder
                stage.path(folder).mkdir(exist_ok=True)
            case "COPY", [".", target]:
                left_out = (DEPLOY / "container/Dockerfile.dockerignore").read_text().split()
                ignore = shutil.ignore_patterns(*(name.removeprefix("**/") for name in left_out))
                shutil.copytree(ROOT, stage.path(target), ignore=ignore, dirs_exist_ok=True)
            case "COPY", [origin, source, target]:
                run("cp", "-a", stages[origin.split("=")[1]].path(source), stage.path(target))
            case "ENV", [pair]:
                stage.env |= dict([pair.split("=")])
            case "USER", [user]:
                stage.user = user
            case _:
                assert word in ("VOLUME", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD")
                settings[word] = json.loads(rest[rest.index("[") :]) if "[" in rest else rest
    return stage, settings


@pytest.mark.timeout(2400)
def test_dockerfile(debian, tmp_path_factory, project):
    image, settings = build_image(debian, tmp_path_factory.mktemp)
    assert image.sh("id -u") != "0\n"
    assert not image.path("/source").exists()
    project.add_file([{"key": "a", "amount": 1}])
    project.config["checkpoint"] = "/var/lib/tailrace/checkpoint"
    del project.config["state_dir"]
    project.save()
    shutil.copytree(project.folder, image.path("/etc/tailrace"))
    image.path("/etc/tailrace").chmod(0o755)

    # Like a container, it has a network of its own, which is only loopback here.
    raise_loopback = (
        "import fcntl, os, socket, struct, sys;"
        "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    command = ["unshare", "--net", "python", "-c", raise_loopback, *image.prefix()]
    command += settings["ENTRYPOINT"] + settings["CMD"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as container:
        try:
            assert json.loads(container.stdout.readline()) == {"key": "a", "amount": 1}
            inside = ["nsenter", f"--net=/proc/{container.pid}/ns/net", *image.prefix()]
            assert run(*inside, *settings["HEALTHCHECK"]) == "ok\n"
            api = f"http://127.0.0.1:{settings['EXPOSE']}/api/v1"
            for request in (f"{api}/state?operator=a&key=a", f"-X POST {api}/commit"):
                assert "Set `http_token`" in run(*inside, "curl", "-s", *shlex.split(request))
        finally:
            container.terminate()
        assert "done: read 1 records" in json.loads(container.stderr.readlines()[-1])["message"]
    assert container.returncode == 0
    for volume in settings["VOLUME"].split():
        assert any(image.path(volume).iterdir())


def test_compose_file():
    compose = shutil.which("docker-compose") or next(
        Path(shutil.which("kubectl")).parents[1].rglob("cli-plugins/docker-compose")
    )
    command = [compose, "-f", DEPLOY / "container/compose.yaml", "config", "--format", "json"]
    services = json.loads(run(*command, env=os.environ | SECRETS))["services"]
    assert {"kafka", "tailrace", "prometheus", "grafana"} <= set(services)
    build = services["tailrace"]["build"]
    assert Path(build["context"], build["dockerfile"]).exists()
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [mount for mount in service.get("volumes", []) if mount["type"] == "bind"]
        assert all(Path(mount["source"]).is_file() for mount in mounts)
    alerts = (DEPLOY / "monitoring/alerts.yaml").read_text().count("- alert:")
    checked = run("promtool", "check", "config", DEPLOY / "container/prometheus.yaml")
    assert f" {alerts} rules found" in checked


def test_kubernetes_manifests_and_their_probes(project, broker):
    objects = list(yaml.safe_load_all(run("kubectl", "kustomize", DEPLOY / "kubernetes")))
    for described in objects:
        kubernetes_validate.validate(described, "1.34", strict=True)
    by_kind = {described["kind"]: described for described in objects}
    text = by_kind["ConfigMap"]["data"]["pipeline.yaml"]
    assert text == (DEPLOY / "container/pipeline.yaml").read_text()
    VALIDATOR.validate(yaml.safe_load(text))

    broker.new_topic(name="payments").send([{"user": "u", "amount": 1}])
    project.text = text.replace("/var/lib/tailrace", str(project.folder))
    env = SECRETS | {"KAFKA_BROKERS": broker.address, "XDG_CACHE_HOME": str(project.folder)}
    daemon = project.start("--http", "127.0.0.1:0", **env).await_ready()
    (container,) = by_kind["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert daemon.get(container[probe]["httpGet"]["path"]) in ("ok\n", "ready\n")
    wait_until(lambda: daemon.metric("sink_commits_total"), "the table")
    daemon.stop()


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_completion(shell, tmp_path):
    (tmp_path / "script").write_text(tailrace("completion", shell, cwd=tmp_path).stdout)
    press_tab = {
        "fish": "source script; complete -C 'tailrace run --a'",
        "zsh": """compdef() { widget=$1 }; compadd() { print -l -- ${(P)2} }; source ./script
                  words=(tailrace run --a) CURRENT=3; $widget""",
    }
    env = {"PATH": f"{ROOT}/build/bin:/usr/bin", "HOME": str(tmp_path)}
    offered = run(shell, "-c", press_tab[shell], cwd=tmp_path, env=env)
    assert offered.split() == ["--after-drain", "--available-now"]
