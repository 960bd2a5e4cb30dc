import pytest

pytest.register_assert_rewrite(
    "bigquery_sink",
    "copies",
    "debezium_sink",
    "deployment",
    "framing",
    "manifests",
    "selected",
    "sinks",
    "truth",
    "typed",
    "worker",
)

from bigquery_fake import BigQueryFake  # noqa: E402
from bigquery_sink import BigQuerySink  # noqa: E402
from deployment import Deployment  # noqa: E402
from gcs_fake import BucketSink, GcsFake  # noqa: E402
from kafka_fixtures import broker, registry, shared_broker  # noqa: E402, F401
from sinks import FileSink  # noqa: E402
from spanner_emulator import SpannerEmulator  # noqa: E402
from typed import TypedSink  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--first-cases", action="store_true", help="one case of each test")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--first-cases"):
        firsts = {}
        for item in items:
            firsts.setdefault((item.path, item.originalname), item)
        items[:] = firsts.values()


@pytest.fixture
def site(tmp_path):
    with Deployment(tmp_path) as deployment:
        yield deployment


@pytest.fixture
def lake(tmp_path):
    return FileSink(tmp_path)


@pytest.fixture
def gcs(site):
    fake = site.enter_context(GcsFake(site.directory))
    site.env |= fake.env
    return fake


@pytest.fixture
def bucket(gcs, tmp_path):
    return BucketSink(gcs, tmp_path)


@pytest.fixture
def bigquery(site):
    fake = site.enter_context(BigQueryFake())
    site.env |= fake.env
    return fake


@pytest.fixture
def warehouse(bigquery):
    return BigQuerySink(bigquery)


@pytest.fixture(params=["googlesql", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture
def emulate(site, dialect):
    """Starts a SpannerEmulator in each dialect, which later workers will read."""

    def start(**options):
        spanner = site.enter_context(SpannerEmulator(site.directory, dialect, **options))
        site.env |= spanner.env
        return spanner

    return start


@pytest.fixture
def spanner(emulate):
    return emulate()


@pytest.fixture
def typed_lake(tmp_path):
    return TypedSink(tmp_path)
