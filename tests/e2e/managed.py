"""Fixtures for a module that needs Kubernetes' own controllers. It takes them in place of the shared ones."""

import shutil

import pytest

from moorage.lab.controlplane import ControlPlane
from tests.e2e.rbac import service_account_token


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("managed")
    with ControlPlane(folder, controller_manager=True) as running:
        yield running
    shutil.rmtree(folder / "etcd")


@pytest.fixture(scope="module")
def token(plane):
    with plane.client() as kube:
        return service_account_token(kube)
