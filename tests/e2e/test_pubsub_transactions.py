"""Commit order, watermarks and the outbox in Pub/Sub, on the fake and on Google's emulator."""

import base64
import json
from collections import defaultdict

import ledger
import pytest
from cluster import Cluster
from pubsub_fake import PROJECT, PubSubFake
from pubsub_project import EmulatorProject, FakeProject, Feed
from spanner_emulator import insert
from test_commit_order import LEDGER
from test_emulator_pubsub import shared_pubsub  # noqa: F401
from test_kafka_outbox import BOUNDS, simulate_routes
from test_pubsub import check_failure
from test_pubsub_faults import letters
from truth import assert_at_least_once, committed, first_arrivals, time_at, utc
from worker import connector

from simulator import wait_until

ROUTES = ["branch", "customer", "merchant"]
PLACE = ["transaction", "transaction_index", "transaction_count"]


@pytest.fixture
def on_fake(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    yield FakeProject(fake)
    assert not fake.counts()["violations"]


@pytest.fixture(params=["fake", pytest.param("emulator", marks=pytest.mark.emulator)])
def project(request, site):
    if request.param == "fake":
        return request.getfixturevalue("on_fake")
    emulator = request.getfixturevalue("shared_pubsub")
    site.env |= emulator.env
    return EmulatorProject(emulator)


def changes(project, **settings):
    project.create("bank", "marks")
    topics = {"topic": project.topic("bank"), "watermark_topic": project.topic("marks")}
    return Feed(encoding="json", **topics | settings)


def outbox(project, **settings):
    own = {"format": "outbox", "tables": ["Outbox"]}
    if "topic" not in settings:
        own["project"] = project.name.removeprefix("projects/")
    return Feed(**own | settings)


def mods(project):
    return [json.loads(message.data) for message in project.messages("bank")]


def once_each(messages):
    return list({message.attributes["id"]: message for message in messages}.values())


def assert_watermark_holds(project, simulator):
    """Gives the latest watermark, or "". It is read first, so the changes must be there by then."""
    marks = project.watermarks()
    assert marks == sorted(marks)
    latest = marks[-1] if marks else ""
    covered = [mod for mod in mods(project) if mod["commitTimestamp"] <= latest]
    truth = simulator.truth()
    if latest >= truth[0]["commit_timestamp"]:
        assert_at_least_once(covered, truth, committed(until=latest))
        assert ledger.is_balanced(first_arrivals(covered))
    return latest


def follow(project, simulator, until):
    wait_until(
        lambda: assert_watermark_holds(project, simulator) > until, f"a watermark past {until}"
    )


def kill_after_each(site, counts, published):
    for count in counts:
        worker = site.run()
        worker.wait_until(lambda c=count: len(published()) >= c, f"{count} messages")
        worker.kill()


def test_one_ordering_key_has_the_whole_stream_in_commit_order_through_kills(site, project):
    simulator = site.simulate(backlog=600, throttle=600, **LEDGER)
    sink = changes(project, order="commit", ordering_keys=1, id_label="id")
    site.configure(simulator, sink)
    kill_after_each(site, [100, 300], lambda: project.messages("bank"))
    site.drain(simulator, sink)
    assert_at_least_once(mods(project), simulator.truth())
    assert [
        [m.attributes[name] for name in PLACE] for m in once_each(project.messages("bank"))
    ] == [
        [of_one[0]["server_transaction_id"], str(index), str(len(of_one))]
        for of_one in ledger.transactions(simulator.truth())
        for index in range(len(of_one))
    ]


def test_watermarks_hold_through_kills_and_move_while_the_database_is_quiet(site, project):
    simulator = site.simulate(backlog=200, rate=200, live_changes=300, **LEDGER)
    site.configure(simulator, changes(project))
    for _ in range(3):
        worker = site.run()
        follow(project, simulator, assert_watermark_holds(project, simulator))
        worker.kill()
    worker = site.run()
    follow(
        project, simulator, utc(simulator.wait_for_truth(500)[-1]["commit_timestamp"], seconds=1)
    )
    worker.stop()


def test_no_watermark_passes_a_change_that_is_not_acknowledged(site, on_fake):
    simulator = site.simulate(backlog=300, **LEDGER)
    stuck = simulator.truth()[150]
    fault = {"kind": "refuse", "code": "UNAVAILABLE", "containing": stuck["commit_timestamp"]}
    on_fake.fake.set_rules(faults=[fault])
    worker = site.start(simulator, changes(on_fake, retry_timeout="300ms"))
    worker.wait_for_log("(?s)(still failing after.*){2}")
    assert assert_watermark_holds(on_fake, simulator) < stuck["commit_timestamp"]
    on_fake.fake.set_rules()
    follow(on_fake, simulator, simulator.last_commit)
    worker.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    "project",
    ["fake", pytest.param("emulator", marks=[pytest.mark.emulator, pytest.mark.heavy])],
    indirect=True,
)
def test_several_tasks_publish_one_stream_of_watermarks(site, broker, project):
    simulator = site.simulate(backlog=200, rate=40, **LEDGER)
    settings = connector(simulator, changes(project)) | {"tasks": 3}
    cluster = Cluster(site, broker, [settings], cluster={"session_timeout": "6s"})
    cluster.add(2)
    publisher = cluster.settle(3)["bank", 0]
    follow(project, simulator, simulator.truth()[-1]["commit_timestamp"])
    marks = project.watermarks()
    assert len(set(marks)) == len(marks)
    cluster.kill(publisher)
    follow(project, simulator, utc(simulator.truth()[-1]["commit_timestamp"], seconds=1))
    cluster.stop_all()


def test_replays_and_resent_letters_publish_no_watermark(site, on_fake):
    simulator = site.simulate(backlog=100, **LEDGER)
    fault = {"kind": "refuse", "code": "INVALID_ARGUMENT", "containing": "Vaults"}
    on_fake.fake.set_rules(faults=[fault])
    worker = site.start(simulator, changes(on_fake, on_error="dead-letter"))
    worker.wait_until(lambda: max(on_fake.watermarks(), default="") > simulator.last_commit, "all")
    worker.stop()
    on_fake.fake.set_rules()
    marks, count = on_fake.watermarks(), len(mods(on_fake))

    site.spanline("dead-letters", "replay", site.config).wait()
    assert count < len(mods(on_fake)) == 100
    interval = "--from", time_at(simulator.truth(), 0.5), "--to", simulator.last_commit
    site.spanline("replay", site.config, *interval).wait()
    assert len(mods(on_fake)) > 100 and on_fake.watermarks() == marks


def test_a_watermark_topic_that_cannot_take_them_is_named_and_makes_no_letters(site, on_fake):
    simulator = site.simulate(backlog=10, **LEDGER)
    sink = changes(on_fake, watermark_topic=on_fake.topic("absent"), on_error="dead-letter")
    for text in site.start(simulator, sink).failure(), check_failure(site):
        assert "absent: NOT_FOUND" in text and "correct the setting watermark_topic" in text

    on_fake.fake.create_topic("absent", schema_settings={"schema": f"{PROJECT}/schemas/other"})
    fault = {"kind": "refuse", "code": "INVALID_ARGUMENT", "containing": '"watermark"'}
    on_fake.fake.set_rules(faults=[fault])
    for text in site.run().failure(), check_failure(site):
        assert "watermark_topic a topic that has no" in text
    assert not letters(site)


def events(project, routes=ROUTES):
    return [message for route in routes for message in project.messages(f"outbox.event.{route}")]


def test_each_aggregates_events_arrive_in_order_through_kills(site, project):
    project.create("marks", *(f"outbox.event.{route}" for route in ROUTES))
    simulator = site.simulate(backlog=1200, throttle=1200, **LEDGER)
    sink = outbox(
        project, outbox={"headers": ["kind=type"]}, watermark_topic=project.topic("marks")
    )
    site.configure(simulator, sink)
    assert "outbox.event.{route} are not checked" in site.check().wait().log
    kill_after_each(site, [20, 80], lambda: events(project))
    site.drain(simulator, sink)

    got = []
    for route in ROUTES:
        for message in once_each(events(project, [route])):
            attributes = dict(message.attributes)
            assert [attributes.pop(name) for name in PLACE][1:] == ["0", "1"]
            row = {"id": attributes.pop("id"), "type": attributes.pop("kind")}
            row |= {"aggregatetype": route, "aggregateid": message.ordering_key}
            got.append(row | {"payload": message.data.decode()})
            assert not attributes
    wanted = ledger.outbox_events(simulator.truth())
    assert {row["id"]: row for row in got} == {row["id"]: row for row in wanted}
    for numbers in ledger.sequences(got).values():
        assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize(
    ("settings", "keys"), [({"ordering_keys": 1}, {"0"}), ({"ordering": False}, {""})]
)
def test_a_key_that_is_not_the_ordering_key_is_an_attribute(site, on_fake, settings, keys):
    on_fake.create("all")
    simulator = site.simulate(backlog=300, **LEDGER)
    site.drain(simulator, outbox(on_fake, topic=on_fake.topic("all"), **settings))
    wanted = ledger.outbox_events(sum(ledger.transactions(simulator.truth()), []))
    got = on_fake.messages("all")
    assert {message.ordering_key for message in got} == keys
    in_order = list if "ordering_keys" in settings else sorted
    assert in_order((m.attributes["id"], m.attributes["key"]) for m in got) == in_order(
        (row["id"], row["aggregateid"]) for row in wanted
    )


def test_a_route_without_a_topic_follows_on_error(site, project):
    project.create("outbox.event.branch", "outbox.event.customer")
    simulator = site.simulate(backlog=200, **LEDGER)
    message = site.start_bounded(simulator, outbox(project)).failure()
    assert f'route "merchant" leads to topic {project.topic("outbox.event.merchant")}' in message
    site.drain(simulator, outbox(project, on_error="dead-letter"))
    routes = [row["aggregatetype"] for row in ledger.outbox_events(simulator.truth())]
    assert len(letters(site)) == routes.count("merchant")
    assert len(once_each(events(project, ROUTES[:2]))) == len(routes) - routes.count("merchant")


def test_max_routes_bounds_the_topics(site, on_fake):
    on_fake.create(*(f"outbox.event.{route}" for route in ROUTES))
    simulator = site.simulate(backlog=200, **LEDGER)
    message = site.start_bounded(simulator, outbox(on_fake, max_routes=2)).failure()
    assert "than the 2 that max_routes allows" in message
    site.drain(simulator, outbox(on_fake, max_routes=3))
    assert len(once_each(events(on_fake))) == len(ledger.outbox_events(simulator.truth()))


def test_routes_without_topics_keep_out_no_other(site, on_fake):
    on_fake.create("outbox.event.good")
    simulator = simulate_routes(site, *(f"junk{n}" for n in range(7)), "good")
    site.drain(simulator, outbox(on_fake, max_routes=2, on_error="dead-letter"), **BOUNDS)
    assert len(events(on_fake, ["good"])) == 1
    assert ["does not exist" in letter["reason"] for letter in letters(site)] == [True] * 7


def test_a_route_reaches_no_topic_that_is_not_for_events(site, on_fake):
    simulator, other = simulate_routes(site, "marks", "good"), changes(on_fake, name="other")
    site.configure(simulator, outbox(on_fake, topic=on_fake.topic("m{route}")), other)
    assert "could reach marks, which is the watermark_topic" in site.check().failure(2)

    on_fake.create("good")
    bare = {"topic": on_fake.topic("{route}"), "watermark_topic": on_fake.topic("marks")}
    sink = outbox(on_fake, allowed_topics=["good"], on_error="dead-letter", **bare)
    site.drain(simulator, sink, **BOUNDS)
    assert len(on_fake.messages("good")) == 1
    assert ["does not list" in letter["reason"] for letter in letters(site)] == [True]


def text(data):
    return base64.b64encode(data).decode()


ORDINARY = {"aggregatetype": "odd", "aggregateid": b"k", "payload": b"p", "note": None}
HASH = "a hash"
# What differs from an ordinary row; then the data, the ordering key and the attributes but `id`.
CARRIED = [
    ({"payload": b"\xff\0", "aggregateid": "é".encode() * 500}, b"\xff\0", "é" * 500, {}),
    ({"payload": None}, b"", "k", {"payload": "null"}),
    ({"payload": b""}, b"", "k", {"payload": "empty"}),
    ({"aggregateid": None}, b"p", "", {}),
    ({"aggregateid": b""}, b"p", HASH, {"key": ""}),
    ({"aggregateid": b"\xff"}, b"p", HASH, {"key.base64": text(b"\xff")}),
    ({"aggregateid": b"k" * 1024}, b"p", HASH, {"key": "k" * 1024}),
    ({"note": b""}, b"p", "k", {"note": ""}),
    ({"note": b"n" * 1024}, b"p", "k", {"note": "n" * 1024}),
    ({"note": b"\xfe" * 768}, b"p", "k", {"note.base64": text(b"\xfe" * 768)}),
]
REFUSED = [
    ({"aggregateid": b"k" * 1025}, '"key" would have 1025 bytes'),
    ({"note": b"\xfe" * 769}, '"note.base64" would have 1028 bytes'),
    ({"aggregatetype": "x/../../../other/topics/odd"}, "cannot be part of a topic's name"),
    ({"aggregatetype": ""}, "cannot be part of a topic's name"),
]


@pytest.mark.emulator
@pytest.mark.parametrize("dialect", ["googlesql"])
def test_odd_events_are_carried_whole_or_refused(site, spanner, project):
    spanner.ddl(
        "CREATE TABLE Outbox (id INT64, aggregatetype STRING(MAX), aggregateid BYTES(MAX), "
        "payload BYTES(MAX), note BYTES(MAX)) PRIMARY KEY (id)"
    )
    spanner.create_stream()
    for number, (row, *_) in enumerate(CARRIED + REFUSED):
        spanner.commit(insert("Outbox", id=number, **ORDINARY | row))
    project.create("outbox.event.odd")
    settings = {"order": "row", "on_error": "dead-letter", "outbox": {"headers": ["note"]}}
    site.drain(spanner, outbox(project, **settings))

    got = defaultdict(list)
    for message in events(project, ["odd"]):
        attributes = dict(message.attributes)
        key = HASH if len(message.ordering_key) == 16 else message.ordering_key
        got[int(attributes.pop("id"))] += message.data, key, attributes
    assert got == {number: wanted for number, (_, *wanted) in enumerate(CARRIED)}
    for letter, (_, words) in zip(letters(site), REFUSED, strict=True):
        assert words in letter["reason"]


@pytest.mark.parametrize("name", ["key", "googkind", "id.base64", "env"])
def test_a_header_that_cannot_be_an_attribute_stops_the_connector(site, on_fake, name):
    settings = {"outbox": {"headers": [f"{name}=type"]}, "attributes": ["env=test"]}
    sink = outbox(on_fake, on_error="dead-letter", **settings)
    message = site.start_bounded(site.simulate(backlog=50, **LEDGER), sink).failure()
    assert f'"{name}"' in message and "another_name=Column" in message
    assert not letters(site)


TOPIC = {"topic": f"{PROJECT}/topics/bank"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "topic: missing"),
        ({"format": "outbox"}, "or set project"),
        ({"format": "outbox", "project": "a/topics/b"}, "project: write a project's id"),
        ({"format": "outbox", "topic": "/topics/p/{route}"}, "allowed_topics: missing"),
        (TOPIC | {"project": "demo"}, "project: applies only"),
        ({"topic": PROJECT + "/topics/a.{route}"}, 'set format = "outbox"'),
        (TOPIC | {"format": "outbox", "id_label": "id"}, 'already have an attribute "id"'),
        (TOPIC | {"order": "commit", "attributes": ["transaction=1"]}, "already have"),
        (TOPIC | {"watermark_topic": "/topics/demo/bank"}, "records could go there too"),
        (TOPIC | {"watermark_topic": "/topics/demo/w.{table}"}, "with no placeholder"),
    ],
)
def test_settings_that_cannot_work_are_refused(site, settings, words):
    assert words in site.start(site.simulate(), Feed(**settings)).failure(2)


def test_a_bounded_run_publishes_its_end(site, on_fake):
    simulator = site.simulate(backlog=300, **LEDGER)
    sink = changes(on_fake, commit_interval="1h")
    for fraction in 0.5, 0.9:
        end = time_at(simulator.truth(), fraction)
        site.drain(simulator, sink, end=end)
        assert assert_watermark_holds(on_fake, simulator) == end
