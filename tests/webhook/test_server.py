"""What the server answers to input that no API server would send, and what the command refuses."""

import asyncio
import json
import time
from io import BytesIO

import pytest
from aiohttp.test_utils import TestClient, TestServer

from moorage.cli.errors import UsageError
from moorage.cli.webhook import WebhookOptions, read_webhook
from moorage.model.admission import Verdict
from moorage.web.webhook import certificates
from moorage.web.webhook.hooks import Hook
from moorage.web.webhook.server import MAX_BODY_BYTES, Reviews

HEAD = b'{"request": {"uid": "u-1", "kind": {}, "operation": "CREATE", '


def post(body, review=lambda request: Verdict(), ready=True):
    async def exchange():
        reviews = Reviews([Hook("hook", True, (), review, "Ignore")], lambda: ready, ["kube-system"])
        async with TestClient(TestServer(reviews.app())) as client:
            reply = await client.post("/hook", data=BytesIO(body))
            return reply.status, json.loads(await reply.read()).get("response")

    return asyncio.run(exchange())


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (b'"object": 1}}', "not an AdmissionReview"),
        (b'"name": "\xff"}}', "not an AdmissionReview"),
        (b'"object": ' + b'{"a":' * 100_000, "nested too deeply"),
        (b'"name": "' + b"a" * MAX_BODY_BYTES, "larger than 7 MiB"),
    ],
    ids=["shape", "encoding", "depth", "size"],
)
def test_a_review_that_cannot_be_read_is_refused_since_an_error_would_admit_it(rest, message):
    status, response = post(HEAD + rest)

    assert (status, response["uid"], response["allowed"]) == (200, "u-1", False)
    assert message in response["status"]["message"]


def test_what_is_no_review_or_comes_too_early_gets_an_error():
    assert post(b"hello") == (400, None)
    assert post(HEAD + b'"name": ""}}', ready=False) == (503, None)


@pytest.mark.parametrize(("namespace", "allowed"), [(b"team", False), (b"kube-system", True)])
def test_a_fault_in_a_rule_never_blocks_kube_system(namespace, allowed):
    _, response = post(HEAD + b'"namespace": "%s"}}' % namespace, lambda request: 1 / 0)

    assert response["allowed"] == allowed


def read(listen=None, url=None, service=None, cert_dir=None):
    return read_webhook(WebhookOptions(listen, url, service, cert_dir, False), "moorage", (), None, False)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://a",
        "a:1",
        "https://",
        "https://a/b",
        "https://u@a",
        "https://a?b",
        "https://a:0",
        "https://a:x",
        "https://[a",
        "https://é",
    ],
)
def test_a_url_is_https_and_a_host_and_no_more(url):
    with pytest.raises(UsageError, match="--webhook-url is"):
        read(url=url)


def test_other_bad_options_are_named(tmp_path):
    with pytest.raises(UsageError, match="either --webhook-url or --webhook-service"):
        read()
    with pytest.raises(UsageError, match="is not a Service's name"):
        read(service="a.b")
    with pytest.raises(UsageError, match="--webhook-listen is '9089'"):
        read("9089", service="a")
    with pytest.raises(UsageError, match="--webhook-cert-dir: cannot read"):
        read(service="a", cert_dir=tmp_path)

    for name, content in certificates.with_new_pair({}, "tls", "::1", time.time()).items():
        (tmp_path / name).write_bytes(content)
    assert read(url="https://[::1]/", cert_dir=tmp_path).address == ("127.0.0.1", 9089)
    with pytest.raises(UsageError, match=r"is not for a\.moorage\.svc"):
        read(service="a", cert_dir=tmp_path)
    (tmp_path / "ca.crt").unlink()
    with pytest.raises(UsageError, match=r"ca\.crt is missing"):
        read(url="https://[::1]", cert_dir=tmp_path)
