"""The command line through a kubeconfig, and the dashboard's sign-in, under `--auth kubernetes`."""

import json
from base64 import urlsafe_b64decode

import pytest
from aiohttp import web
from playwright.sync_api import expect

from moorage.cli import reach
from moorage.lab import manifests
from moorage.lab.rest_client import RestError, Site
from moorage.web.access.terms import TOKEN_HEADER
from tests.access.harness import Relay
from tests.failover.harness import rule

HOME, ELSEWHERE = "moorage-access", "moorage-elsewhere"
LABELS = {"app.kubernetes.io/name": "moorage", "app.kubernetes.io/component": "scheduler"}
PROXY = rule("", ["services/proxy"], ["get"], ["scheduler:http"])
TOKENS = rule("", ["serviceaccounts/token"], ["create"], ["moorage-viewer"])
LIST = rule("", ["services"], ["list"])


def add_service(stage, namespace, name, port="http", labels=LABELS):
    """It has no address and no endpoint, so the API server dials nothing. Return what removes it."""
    head = {"apiVersion": "v1", "metadata": {"name": name, "namespace": namespace, "labels": labels}}
    stage.kube.ensure(manifests.namespace(namespace))
    stage.add(head | {"kind": "Endpoints"}, "endpoints")
    spec = {"clusterIP": "None", "ports": [{"name": port, "port": 80}]}
    return stage.add(head | {"kind": "Service", "spec": spec}, "services")


@pytest.fixture(scope="module")
def service(stage):
    add_service(stage, HOME, "scheduler")


@pytest.fixture
def relay(plane, guarded, service):
    with Relay(plane) as relay:
        relay.backends[f"{HOME}/scheduler"] = guarded.address
        yield relay


def as_user(stage, relay, name, rules, cluster_rules=()):
    """Return the kubeconfig of a new user with only these permissions, and its token."""
    user = stage.account(name)
    stage.grant(user, rules, HOME)
    stage.grant(user, cluster_rules)
    token = stage.token(user)
    return stage.kubeconfig({"token": token}, relay), token


def claims(token):
    return json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))


def test_every_command_finds_the_service_and_gives_it_only_a_short_token_of_the_viewer(
    stage, relay, moorage, monkeypatch
):
    kubeconfig, own = as_user(
        stage, relay, "ann", [PROXY, TOKENS], [LIST, rule("", ["pods", "nodes"], ["list"])]
    )
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))

    for command, words in (
        ("explain default/waits -k", "root.a"),
        ("queues --kube", "vcore"),
        (f"apps --service {HOME}", "etl"),
        (f"audit --gap 0.01 --kubeconfig {kubeconfig}", "No drift in Moorage's books"),
    ):
        status, out, err = moorage(*command.split())
        assert (status, err) == (0, f"Asking Service {HOME}/scheduler\n")
        assert words in out

    assert not any(own in value for headers in relay.delivered for value in headers.values())
    given = claims(relay.delivered[-1][TOKEN_HEADER])
    assert (given["sub"], given["aud"], given["exp"] - given["iat"]) == (stage.viewer, ["moorage"], 600)


def test_each_missing_permission_is_named_and_a_full_name_needs_no_list(stage, relay, moorage):
    def queues(kubeconfig, service):
        status, _, err = moorage("queues", "--kubeconfig", kubeconfig, "--service", service)
        return status, err

    lacks_all, lacks_tokens, lacks_list = (
        as_user(stage, relay, f"user-{len(rules)}", rules)[0] for rules in ([], [PROXY], [PROXY, TOKENS])
    )
    in_full = f"{HOME}/scheduler:http"

    assert 'cannot get resource "services/proxy"' in queues(lacks_all, in_full)[1]
    assert f"none can be made for {HOME}/moorage-viewer" in queues(lacks_tokens, in_full)[1]
    assert "name it in full with --service" in queues(lacks_list, HOME)[1]
    assert queues(lacks_list, in_full) == (0, "")


def test_a_client_certificate_gets_as_far_as_a_service_with_no_ready_pod(stage, service, plane, moorage):
    pair = plane.client_certificate("bob")
    stage.grant("bob", [PROXY, LIST], HOME)
    user = {"client-certificate": str(pair.cert_file), "client-key": str(pair.key_file)}

    status, _, err = moorage("queues", "--kubeconfig", stage.kubeconfig(user), "--service", HOME)

    assert status == 2
    assert "no endpoints available" in err
    assert err.endswith("check that a scheduler's pod is ready, on the port http\n")


def test_another_service_with_the_labels_is_not_chosen_followed_or_given_the_viewers_token(
    stage, relay, moorage
):
    def queues(*options):
        status, out, err = moorage("queues", "--kubeconfig", relay.kubeconfig, *options)
        assert (status, out) == (2, "")
        return err

    remove = add_service(stage, ELSEWHERE, "other")
    try:
        assert f"({HOME}/scheduler, {ELSEWHERE}/other); choose with --service" in queues()

        relay.backends[f"{ELSEWHERE}/other"] = lambda: web.Response(
            status=302, headers={"Location": "/version"}
        )
        assert "a redirect, which is not followed" in queues("--service", ELSEWHERE)
        assert not relay.seen("GET", "^/version")

        relay.backends[f"{ELSEWHERE}/other"] = lambda: web.Response(status=401)
        assert f"none can be made for {ELSEWHERE}/moorage-viewer" in queues("--service", ELSEWHERE)
        its_own = stage.account("moorage-viewer", ELSEWHERE)
        queues("--service", ELSEWHERE)
        tokens = [each[TOKEN_HEADER] for each in relay.delivered if TOKEN_HEADER in each]
        assert {claims(token)["sub"] for token in tokens} == {its_own}
    finally:
        remove()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--service default", "no Service in namespace default has the labels"),
        (f"--service {HOME}/none", f"there is no Service {HOME}/none"),
        (f"--service {HOME}/scheduler:other", "on the port other"),
        ("--service a/b/c", "write NAMESPACE, NAMESPACE/NAME or NS/NAME:PORT"),
        ("--url {url}", "give either --url, or"),
        ("--token-file token", "in a cluster the kubeconfig is enough"),
    ],
)
def test_what_cannot_be_found_or_combined_is_refused_in_one_line(
    plane, service, guarded, moorage, options, message
):
    status, _, err = moorage(
        "apps", "--kubeconfig", plane.kubeconfig, *options.format(url=guarded.url).split()
    )

    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_a_service_with_other_labels_and_ports_is_reached_by_its_full_name(stage, relay, guarded, moorage):
    add_service(stage, HOME, "yunikorn-service", port="yunikorn-core", labels={})
    relay.backends[f"{HOME}/yunikorn-service"] = guarded.address
    options = "queues", "--kubeconfig", relay.kubeconfig, "--service"

    assert "has no port named http or https" in moorage(*options, f"{HOME}/yunikorn-service")[2]
    assert moorage(*options, f"{HOME}/yunikorn-service:80")[0] == 0


def test_without_an_option_the_kubeconfig_is_left_alone(stage, relay, guarded, moorage, monkeypatch):
    monkeypatch.setattr(reach, "DEFAULT_URL", guarded.url)
    monkeypatch.setenv("KUBECONFIG", str(relay.kubeconfig))
    monkeypatch.setenv("MOORAGE_TOKEN", stage.token(stage.viewer, "moorage"))

    assert moorage("queues")[0] == 0
    assert "give --url or --kube" in moorage("audit")[2]
    assert relay.requests == []


def test_a_token_is_not_meant_for_plain_http_beyond_loopback():
    # Making a Site connects to nothing.
    with pytest.raises(RestError, match="will not send a token unencrypted"):
        Site("http://scheduler.invalid", token="secret")


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_the_dashboard_asks_for_a_token_and_keeps_it_in_the_tab_until_sign_out(stage, guarded, visit):
    token = stage.token(stage.viewer, "moorage")
    page, urls = visit(f"{guarded.url}/#/applications"), []
    page.on("request", lambda request: urls.append(request.url))
    expect(page.get_by_text("Sign in with a Kubernetes token")).to_be_visible()
    expect(page.locator(".login code")).to_contain_text("create token moorage-viewer")

    sign_in(page, "wrong")
    expect(page.get_by_text("The token was not accepted")).to_be_visible()
    sign_in(page, stage.token(stage.account("stranger")))
    expect(page.get_by_text("This token may not read this page")).to_be_visible()
    sign_in(page, f" {token} ")
    expect(page.get_by_role("link", name="etl")).to_be_visible()
    page.reload()
    expect(page.get_by_role("link", name="etl")).to_be_visible()
    page.get_by_role("navigation").get_by_role("link", name="Events").click()
    expect(page.locator("tbody tr").first).to_be_visible()
    assert token not in page.evaluate("JSON.stringify([localStorage, document.cookie])") + page.content()

    page.get_by_role("button", name="Sign out").click()

    expect(page.get_by_role("status")).to_have_text("Signed out")
    expect(page.locator("tbody tr")).to_have_count(0)
    assert page.evaluate("sessionStorage.length") == 0
    assert not any(token in url for url in urls)


def test_under_a_proxys_prefix_the_token_is_stored_nowhere(stage, guarded, visit):
    prefix = f"{guarded.url}/api/v1/namespaces/{HOME}/services/scheduler:http/proxy"
    page = visit(f"{guarded.url}/healthz")

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, guarded.url)))

    page.route("**/*", forward)
    page.goto(f"{prefix}/#/applications")
    sign_in(page, stage.token(stage.viewer, "moorage"))

    expect(page.get_by_role("link", name="etl")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    page.reload()
    expect(page.get_by_text("Sign in with a Kubernetes token")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
