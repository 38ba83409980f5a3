from contextlib import ExitStack

import pytest

from tests.runtime.harness import Running


@pytest.fixture
def run(kube, proxy):
    """Start controllers behind the proxy. Other keywords are fields of `Tuning`."""
    with ExitStack() as stack:

        def start(*controllers, kubeconfig=proxy.kubeconfig, **options):
            running = Running(kubeconfig, controllers, **options)
            stack.callback(running.stop)
            return running

        yield start
