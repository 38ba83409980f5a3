"""The resolvers themselves: slapd, the host's name service, and the threads that they block."""

import asyncio
import grp
import os
import pwd
import socket
import threading

import pytest

from moorage.cli.errors import UsageError
from moorage.cli.groups import check_ldap_dir
from moorage.lab.controlplane.pki import Authority
from moorage.model.lookups import Lookup
from moorage.runtime.groups import ldap
from moorage.runtime.groups.errors import OutageError, UserError
from moorage.runtime.groups.resolving import Resolving, ask_resolver
from moorage.runtime.groups.settings import read_settings
from moorage.scheduler.controller import Scheduler
from tests.groups.slapd import PASSWORD


def test_groups_are_the_users_own_and_those_of_member_of(slapd, tmp_path):
    for changes in ({}, {"SSL": None, "Port": slapd.port}, {"GroupAttr": "MEMBEROF"}):
        assert ldap.groups_of(slapd.mount(tmp_path, **changes), "sue") == ("sue", "dev", "ops")
    assert ldap.groups_of(tmp_path, "eve") == ("eve",)
    assert ldap.groups_of(tmp_path, "stranger") == ("stranger",)


def test_a_name_is_only_ever_a_value_in_the_filter(slapd, tmp_path):
    slapd.mount(tmp_path)

    assert ldap.groups_of(tmp_path, "a(b)*c\\d")[1:] == ("Sales, EMEA", "café")
    for name in ("*", "s*", "x)(uid=sue", "\\73ue", "%s", "s\0e", "süe"):
        assert ldap.groups_of(tmp_path, name) == (name,)


@pytest.mark.parametrize(
    ("value", "name"),
    [(b"CN=Domain Users,OU=x,DC=y", "Domain Users"), (b"cn=a\\,b+ou=c,dc=d", "a,b"), (b"staff", "staff")],
)
def test_a_group_is_named_by_the_first_value_of_its_dn(value, name):
    assert ldap.group_name(value) == name


def test_the_servers_certificate_is_verified_unless_insecure_is_set(slapd, tmp_path):
    other = Authority(tmp_path, "other").cert_file.read_text()
    for changes in ({"ca.crt": other}, {"ca.crt": None}, {"Host": "localhost"}):
        with pytest.raises(OutageError, match="certificate is not trusted"):
            ldap.groups_of(slapd.mount(tmp_path, **changes), "bob")

    assert ldap.groups_of(slapd.mount(tmp_path, Insecure="true", **{"ca.crt": other}), "bob") == (
        "bob",
        "dev",
    )


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"BindPassword": PASSWORD + "!"}, "the server refuses the scheduler's account: invalidCredentials"),
        ({"BaseDN": "dc=elsewhere"}, "the search fails: noSuchObject"),
        ({"Filter": "(%s)"}, "in its settings, the file Filter holds no valid filter"),
        ({"BindPassword": None}, "in its settings, the file BindPassword is missing or empty"),
    ],
)
def test_wrong_settings_are_an_outage_that_names_its_cause(slapd, tmp_path, changes, problem):
    with pytest.raises(OutageError) as caught:
        ldap.groups_of(slapd.mount(tmp_path, **changes), "sue")
    assert str(caught.value) == problem


def test_a_filter_that_matches_too_much_gives_no_groups(slapd, tmp_path, monkeypatch):
    monkeypatch.setattr(ldap, "MAX_ENTRIES", 2)
    with pytest.raises(UserError, match="too many entries"):
        ldap.groups_of(slapd.mount(tmp_path, Filter="(|(uid=%s)(uid=*))"), "sue")


@pytest.mark.parametrize("secure", ["true", "false"])
def test_a_server_that_never_answers_is_an_outage(slapd, tmp_path, monkeypatch, secure):
    monkeypatch.setattr(ldap, "TIMEOUT_SECONDS", 1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(OutageError, match="does not answer"),
    ):
        ldap.groups_of(slapd.mount(tmp_path, Port=silent.getsockname()[1], SSL=secure), "sue")


@pytest.mark.parametrize("key", ["Host", "Port", "Filter", "GroupAttr", "SSL", "Insecure", "ca.crt"])
def test_a_bad_file_stops_the_start_and_is_named_but_not_quoted(slapd, tmp_path, key):
    with pytest.raises(UsageError, match=f"the file {key} must hold") as caught:
        check_ldap_dir(slapd.mount(tmp_path, **{key: f"{PASSWORD}://"}), ["scheduler"])
    assert PASSWORD not in str(caught.value).replace(str(tmp_path), "")


def test_weak_settings_are_warned_of(slapd, tmp_path, caplog):
    for changes in ({}, {"SSL": "false"}, {"Insecure": "true"}):
        check_ldap_dir(slapd.mount(tmp_path, **changes), ["scheduler"])

    assert [each.split(",")[0] for each in caplog.messages] == [
        "LDAP's SSL is not true",
        "LDAP's Insecure is true",
    ]
    assert PASSWORD not in repr(read_settings(tmp_path))


def test_the_os_resolver_gives_the_primary_group_first():
    me = pwd.getpwuid(os.getuid())

    assert ask_resolver(None, Lookup("os", me.pw_name))[0] == grp.getgrgid(me.pw_gid).gr_name
    for name in ("no-such-user-here", "nul\0"):
        with pytest.raises(UserError, match="no such user"):
            ask_resolver(None, Lookup("os", name))
    with pytest.raises(OutageError, match="without --ldap-dir"):
        ask_resolver(None, Lookup("ldap", "sue"))


def test_a_resolver_that_hangs_or_crashes_is_an_outage_and_is_not_quoted(caplog):
    released = threading.Event()

    def crash(lookup):
        raise ValueError(PASSWORD)

    async def outage(ask):
        scheduler, roused = Scheduler("yunikorn"), asyncio.Event()
        cache = scheduler.books.apps.groups
        cache.use("os")
        cache.follow("default/app", "sue", running=False)
        task = asyncio.create_task(Resolving(scheduler, ask, deadline_seconds=0.5).accompany(roused.set))
        while not cache.outage:
            await roused.wait()
            roused.clear()
        task.cancel()
        return cache.outage

    assert asyncio.run(outage(lambda lookup: released.wait(60))) == "no answer came in 0.5 s"
    released.set()
    assert asyncio.run(outage(crash)) == "the lookup ended in ValueError"
    assert PASSWORD not in caplog.text
