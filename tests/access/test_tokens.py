"""`--auth kubernetes` against the real API server's TokenReview and SubjectAccessReview."""

import asyncio
import json
import re
import time
from http.client import IncompleteRead

import pytest

from moorage.cli.access import Access, Auth
from moorage.lab import manifests
from moorage.lab.kube import Kube, KubeError
from moorage.lab.proxy import Hold, LoseRequest, Refuse
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.web.access.reviews import Limits, ReviewError, Reviews
from moorage.web.access.terms import TOKEN_HEADER
from tests.access.harness import QUEUES, QUICK, may_get
from tests.e2e.harness import becomes
from tests.fixtures import eventually


def with_reviews(proxy, story, **limits):
    async def run():
        async with ApiClient(load_credentials(proxy.kubeconfig)) as client:
            await story(Reviews(client, Limits(**limits)))

    asyncio.run(run())


def test_only_the_probes_the_dashboards_files_and_preflights_are_open(stage, guarded):
    described = guarded.ask("/openapi.json", stage.token(stage.viewer)).json["paths"]
    asked = {
        (method.upper(), re.sub(r"\{\w+\}", "default", path))
        for path, methods in described.items()
        for method in methods
    }
    asked |= {("GET", "/"), ("GET", "/static/app.js"), ("GET", "/no/such/route"), ("HEAD", QUEUES)}

    statuses = {path: guarded.ask(path, method=method).status for method, path in sorted(asked)}

    assert len(statuses) > 40
    opened = {path for path, status in statuses.items() if status != 401} - {"/static/default"}
    assert opened == {"/healthz", "/readyz", "/", "/static/app.js"}
    preflight = guarded.ask(QUEUES, method="OPTIONS")
    assert (preflight.status, preflight.text) == (200, "")
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]


def test_a_request_with_no_token_is_told_how_to_make_one(guarded):
    answer = guarded.ask(QUEUES)

    assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Bearer realm="moorage"')
    assert "kubectl -n yunikorn create token moorage-viewer --audience moorage" in answer.message


def test_the_viewers_rules_open_everything_but_metrics_and_stacks(stage, guarded):
    token = stage.token(stage.viewer, "moorage")
    paths = QUEUES, "/moorage/v1/overview", "/debug/fullstatedump", "/openapi.json", "/ws/v1/metrics"

    assert {guarded.ask(path, token).status for path in paths} == {200}
    assert guarded.ask(QUEUES, token, "HEAD").status == 200
    assert guarded.ask("/ws/v1/validate-conf", token, "POST", body="partitions: 3").status == 200
    assert guarded.ask(QUEUES, token, "POST").status == 403
    for path in ("/metrics", "/debug/stack"):
        refusal = guarded.ask(path, token)
        assert refusal.status == 403
        assert f"User {stage.viewer} may not get {path}" in refusal.message
    assert guarded.ask("/ws/v1/stack", token).headers["Location"] == "/debug/stack"


def test_a_grant_to_a_group_opens_just_its_paths(stage, guarded):
    token = stage.token(stage.account("prometheus", "moorage-access"))
    assert guarded.ask("/metrics", token).status == 403

    withdraw = stage.grant("system:serviceaccounts:moorage-access", may_get("/metrics"), kind="Group")

    becomes(lambda: guarded.ask("/metrics", token).status, 200)
    assert guarded.ask(QUEUES, token).status == 403
    withdraw()
    becomes(lambda: guarded.ask("/metrics", token).status, 403)


def test_a_token_is_for_moorage_or_the_api_server_and_the_api_server_refuses_the_first(stage, guarded, plane):
    ours, general, foreign = (stage.token(stage.viewer, *each) for each in (["moorage"], [], ["vault"]))

    statuses = [guarded.ask(QUEUES, token).status for token in (ours, general, plane.token, foreign, "x")]

    assert statuses == [200, 200, 200, 401, 401]
    with Kube(plane.url, plane.ca_file, ours) as kube, pytest.raises(KubeError, match=": 401: "):
        kube.send("GET", "/version")


def test_the_own_header_wins_and_no_token_is_read_from_a_url_or_logged(stage, guarded):
    token = stage.token(stage.viewer, "moorage")

    assert guarded.ask(QUEUES, "wrong", headers={TOKEN_HEADER: token}).status == 200
    assert guarded.ask(QUEUES, token, headers={TOKEN_HEADER: "wrong"}).status == 401
    assert guarded.ask(f"{QUEUES}?token={token}&access_token={token}").status == 401
    for malformed in (f"Basic {token}", "Bearer", f"Bearer {token} more", "Bearer caf\xe9"):
        refusal = guarded.ask(QUEUES, headers={"Authorization": malformed})
        assert (refusal.status, token in refusal.text) == (401, False)
    assert guarded.ask("/ws/v1/" + "a" * 3000, token).status == 414
    assert token not in guarded.log


def test_a_stream_goes_on_while_its_grant_stands_and_is_cut_off_after(stage, guarded):
    user = stage.account("follower")
    withdraw = stage.grant(user, may_get("/ws/v1/events/stream"))

    with guarded.open("/ws/v1/events/stream", stage.token(user)) as stream:
        time.sleep(QUICK["granted_seconds"] + QUICK["recheck_seconds"])
        stage.add(manifests.node("n2", cpu="1m"), "nodes")
        assert any(b'"n2"' in line for line in stream)
        withdraw()

        with pytest.raises((IncompleteRead, ConnectionError)):
            stream.read()


def test_with_no_verdict_all_but_the_probes_is_refused_and_the_cause_is_named(stage, proxy, plane):
    options = "scheduler", "--auth", "kubernetes", "--no-leader-elect"
    # It listens on loopback like all the others, and is only made to think otherwise.
    replica = stage.start(*options, via=proxy, no_loopback=True).wait_until_ready()

    refusal = replica.ask("/metrics", plane.token)
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "5")
    assert "needs permission to create tokenreviews" in refusal.message
    proxy.inject(LoseRequest(), "POST", "reviews")
    assert "cannot be reached" in replica.ask(QUEUES, plane.token).message
    assert replica.ask("/healthz").status == 200
    assert replica.log.count("tokens cannot be checked") == 1
    assert "NO TLS: tokens sent to 127.0.0.1" in replica.log
    assert plane.token not in replica.log
    replica.kill()


def test_a_verdict_is_shared_and_remembered_and_a_failure_is_not(proxy, plane):
    async def story(reviews):
        proxy.inject(Refuse(500, f"cannot check {plane.token}"), times=1)
        with pytest.raises(ReviewError, match=r"^the API server answers 500 to tokenreviews$"):
            await reviews.user_of(plane.token)

        async def ask():
            user, nobody = await asyncio.gather(reviews.user_of(plane.token), reviews.user_of("wrong"))
            return user.username, nobody, await reviews.allows(user, "get", "/metrics")

        assert await asyncio.gather(*(ask() for _ in range(20))) == [("admin", None, True)] * 20
        await ask()

    with_reviews(proxy, story, refused_seconds=3600, granted_seconds=3600, review_seconds=30)

    # Each token is tried for both audiences.
    assert (len(proxy.seen("POST", "tokenreviews")), len(proxy.seen("POST", "accessreviews"))) == (5, 1)


def test_refused_tokens_push_out_each_other_and_no_accepted_one(proxy, plane):
    async def story(reviews):
        for token in (plane.token, "first", "second", "third", plane.token, "third", "first"):
            await reviews.user_of(token)

    with_reviews(proxy, story, remembered=2, refused_seconds=3600, granted_seconds=3600, review_seconds=30)

    reviewed = [json.loads(each.body)["spec"]["token"] for each in proxy.seen("POST")]
    assert reviewed[::2] == [plane.token, "first", "second", "third", "first"]


def test_eight_reviews_are_in_flight_and_past_sixty_four_the_rest_are_refused_at_once(proxy):
    held = proxy.inject(Hold(), "POST", times=8)

    async def story(reviews):
        waiting = asyncio.gather(*(reviews.user_of(f"token-{number}") for number in range(64)))
        await asyncio.to_thread(eventually, lambda: held.hits == 8)
        with pytest.raises(ReviewError, match="64 reviews are under way"):
            await reviews.user_of("one-more")
        await asyncio.to_thread(proxy.release)
        assert await waiting == [None] * 64

    with_reviews(proxy, story, review_seconds=60)

    assert proxy.peak_in_flight == 8


def test_a_review_that_takes_too_long_is_no_verdict(proxy, plane):
    proxy.inject(Hold(), "POST")

    async def story(reviews):
        with pytest.raises(ReviewError, match=r"no verdict in 0\.05 s"):
            await reviews.user_of(plane.token)

    with_reviews(proxy, story, review_seconds=0.05)


@pytest.mark.parametrize(
    ("host", "access", "warning"),
    [
        *((host, Access(), "") for host in ("127.0.0.1", "127.0.0.9", "::1", "localhost")),
        *((host, Access(), "NO AUTHENTICATION") for host in ("0.0.0.0", "::", "moorage.example")),
        ("0.0.0.0", Access(tls=True), "NO AUTHENTICATION"),
        ("0.0.0.0", Access(Auth.KUBERNETES), "NO TLS"),
        ("0.0.0.0", Access(Auth.KUBERNETES, tls=True), ""),
    ],
)
def test_beyond_loopback_there_is_a_warning_unless_tokens_and_tls_are_both_on(host, access, warning):
    assert (access.warning(host) or "").partition(":")[0] == warning
