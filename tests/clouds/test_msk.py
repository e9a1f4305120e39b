"""Logins with IAM, on a real broker that records each token. Amazon's signer judges them."""

import base64
import os
import subprocess
from datetime import datetime
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials

from tests.support.harness import numbered
from tests.support.kafka import running_broker

REGION = "eu-west-1"
LOGIN = {"AWS_ACCESS_KEY_ID": "tailrace", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}


@pytest.fixture(scope="module")
def msk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("msk")
    javac = [f"{os.environ['JAVA_HOME']}/bin/javac", "-proc:none", "-d", folder]
    source = Path(__file__).with_name("TokenRecorder.java")
    subprocess.run([*javac, "-cp", f"{os.environ['TAILRACE_KAFKA_JARS']}/*", source], check=True)
    handler = {"listener.name.sasl.oauthbearer.sasl.server.callback.handler.class": "TokenRecorder"}
    with (
        mock.patch.dict(os.environ, TAILRACE_KAFKA_CLASSES=str(folder), TOKENS=f"{folder}/tokens"),
        running_broker(folder / "broker.log", handler) as broker,
    ):
        broker.tokens = folder / "tokens"
        yield broker


def parts_of(token):
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = parse_qs(url.query)
    del query["User-Agent"]
    return url.scheme, url.netloc, url.path, query


def amazons_token(time, session_token):
    provider = mock.Mock(
        CredentialProvider, **{"load.return_value": Credentials(*LOGIN.values(), session_token)}
    )
    at = datetime.strptime(time, "%Y%m%dT%H%M%SZ")
    with mock.patch("botocore.auth.get_current_datetime", return_value=at):
        return MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(REGION, provider)[
            0
        ]


def relay(project, msk):
    source, sink = msk.new_topic(), msk.new_topic()
    properties = {"ssl.ca.location": str(msk.authority.certificate)}
    secured = {"brokers": msk.addresses["SASL"], "iam_region": REGION, "properties": properties}
    project.read_from(source, **secured)
    project.write_to(sink, **secured)
    return source, sink


@pytest.mark.parametrize("session_token", [None, "a+session/token=="])
def test_rows_flow_with_the_tokens_that_amazon_would_make(project, msk, session_token):
    source, sink = relay(project, msk)
    source.send(numbered(3))
    msk.tokens.unlink(missing_ok=True)
    project.run(**LOGIN, **({"AWS_SESSION_TOKEN": session_token} if session_token else {}))
    assert sink.rows() == numbered(3)
    tokens = msk.tokens.read_text().split()
    assert tokens
    for ours in map(parts_of, tokens):
        assert ours == parts_of(amazons_token(ours[3]["X-Amz-Date"][0], session_token))


def test_missing_credentials_are_named(project, msk):
    relay(project, msk)
    none = dict.fromkeys(LOGIN, "") | {"HOME": str(project.folder)}
    assert "there are no AWS credentials" in project.run(code=1, **none).error
