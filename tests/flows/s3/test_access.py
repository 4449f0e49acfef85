"""Credentials, addresses, and what is said when S3 refuses."""

import sys
import traceback

import pytest
from click.testing import CliRunner

from data_contracts.errors import InfluenceError, InputError, TransientError
from flows import api
from flows.cli import main
from flows.store import bucket
from tests import s3


def refusal(*words):
    done = CliRunner().invoke(main, list(words))
    assert done.exit_code == 2 and done.output.startswith("Error: "), done.output
    return done.output


@pytest.mark.parametrize("variable", s3.CREDENTIALS)
@pytest.mark.parametrize("value", [None, ""])
def test_without_credentials_nothing_is_asked_of_anyone(cloud, monkeypatch, tmp_path, variable, value):
    monkeypatch.delenv(variable) if value is None else monkeypatch.setenv(variable, value)
    for words in (
        ["top", "--store", cloud.store],
        ["run", cloud.url("posts"), "--store", str(tmp_path / "s")],
    ):
        assert "needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" in refusal(*words)
    assert cloud.relay.calls == []


@pytest.mark.parametrize(
    ("variable", "value", "fault"),
    [
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "refuses the request"),
        ("AWS_ACCESS_KEY_ID", "hunter2", "refuses the request"),
        ("AWS_SESSION_TOKEN", "hunter2\nmore", "holds a space"),
        ("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1:1", "no user or password"),
        ("AWS_SERVER_SIDE_ENCRYPTION", "hunter2", "not valid"),
        ("AWS_REGION", "hunter2/", "must name a region"),
    ],
)
def test_a_wrong_variable_is_explained_and_not_repeated(cloud, monkeypatch, variable, value, fault):
    monkeypatch.setenv(variable, value)
    bucket._client.cache_clear()
    said = refusal("top", "--store", cloud.store)
    assert fault in said and "hunter2" not in said


@pytest.mark.parametrize(
    "address",
    [
        "s3://",
        "s3://me:hunter2@bucket/a",
        "s3://bucket/a/../b",
        "s3://bucket/a//b",
        "s3://bucket/a?X-Amz-Signature=hunter2",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(cloud, tmp_path, address):
    said = refusal("top", "--store", address) + refusal("run", address, "--store", str(tmp_path / "store"))
    assert said.count("address on S3") == 2 and "hunter2" not in said and cloud.relay.calls == []


def test_a_missing_bucket_store_or_library_is_named(cloud, monkeypatch):
    assert "no such bucket" in refusal("top", "--store", "s3://no-such-bucket/store")
    assert f"{cloud.store} holds no results yet" in refusal("top", "--store", cloud.store + "/")
    assert cloud.listing() == set()
    bucket._client.cache_clear()
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    assert "the s3 extra" in refusal("top", "--store", cloud.store)


@pytest.mark.parametrize(
    ("status", "code", "error", "advice"),
    [
        (403, "AccessDenied", InputError, "what that key is allowed"),
        (400, "ExpiredToken", InputError, "expired"),
        (301, "PermanentRedirect", InputError, "AWS_REGION"),
        (400, "InvalidRequest", InfluenceError, "InvalidRequest"),
        (503, "SlowDown", TransientError, "SlowDown"),
    ],
)
def test_what_a_server_quotes_of_a_request_is_never_shown(cloud, monkeypatch, status, code, error, advice):
    monkeypatch.setenv("AWS_SESSION_TOKEN", token := "a-session-token")
    monkeypatch.setattr(bucket, "RETRIES", 0)
    cloud.relay.before = lambda call: (status, f"<Error><Code>{code}</Code>{call.headers}</Error>".encode())
    with pytest.raises(error, match=advice) as raised:
        api.open_store(cloud.store)
    shown = "".join(traceback.format_exception(raised.value))
    assert token in str(cloud.relay.calls) and token not in shown and s3.KEY not in shown
