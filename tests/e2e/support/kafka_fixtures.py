import pytest
from kafka_sink import GuardedBroker
from registry_server import Registry


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    """One for each of pytest's processes."""
    with GuardedBroker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def broker(shared_broker):
    return shared_broker


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Registry() as running:
        yield running
