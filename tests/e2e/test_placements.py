"""Streams with per_placement_tvf, which have a read function for each placement."""

import re

from api import serve
from truth import assert_exactly_once, first_arrivals, utc
from worker import connector

PLACED = {"partition_mode": "mutable", "placements": 3, "rows": 16, "repartition_every": 15}


def functions_called(simulator):
    answered = [call for call in simulator.partition_queries() if call.get("records")]
    return {re.search(r"_placement_(p\d)", call["sql"])[1] for call in answered}


def test_rows_keep_their_order_as_they_move_between_placements(site, lake, dialect):
    simulator = site.simulate(dialect=dialect, backlog=600, **PLACED)
    assert not site.drain(simulator, lake).messages("warn")
    assert_exactly_once(lake.records(), simulator.truth())
    assert functions_called(simulator) == {"p0", "p1", "p2"}


def test_each_partition_finds_its_placement_again_after_a_kill(site, lake):
    simulator = site.simulate(rate=600, live_changes=900, **PLACED)
    for count in 200, 500:
        worker = site.start(simulator, lake)
        worker.wait_for_records(lake, count)
        worker.kill()
    worker = site.run()
    worker.wait_for_records(lake, 900)
    worker.stop()
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_placement_that_is_younger_than_the_start_is_read_from_its_creation(site, lake):
    # With repartitions, a partition could be asked of that placement first, and meet the fault.
    simulator = site.simulate(backlog=100, **PLACED | {"repartition_every": 0})
    created = simulator.first_commit
    refusal = (
        "kind=status,method=ExecuteStreamingSql,sql=placement_p2,code=11,message=Specified "
        f"start_timestamp is too far in the past. The earliest read timestamp: {created}."
    )
    simulator.restart(faults=[refusal])
    site.drain(simulator, lake, start=simulator.origin)
    initial = [c for c in simulator.calls() if "placement_p2" in c.get("sql", "") and "start" in c]
    assert utc(initial[0]["start"]) == utc(created) > utc(simulator.origin)
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_new_placement_stops_the_connector_and_the_advice_takes_it_in(site, lake):
    simulator = site.simulate(rate=300, live_changes=900, **PLACED | {"placements": 2})
    api = serve(site, [connector(simulator, lake)])
    api.worker.wait_for_records(lake, 100)
    simulator.restart(placements=3)
    api.worker.wait_for_log("has a new placement, which is read through READ_Everything_placement")
    api.stop()
    watermark = api.detail()["watermark"]
    site.spanline("connectors", "rewind", "bank", "--to", watermark, "--url", api.url).wait()
    api.resume()
    api.worker.wait_until(lambda: len(first_arrivals(lake.records())) == 900, "every change")
    assert_exactly_once(first_arrivals(lake.records()), simulator.truth())


def test_a_placement_whose_function_is_hidden_is_not_passed_over(site, lake):
    simulator = site.simulate(backlog=50, hidden_functions=1, **PLACED)
    site.configure(simulator, lake, role="reader")
    assert "3 placements" in site.check().wait(1).output
    simulator.restart(hidden_functions=0)
    site.drain(simulator, lake, role="reader")
    assert_exactly_once(lake.records(), simulator.truth())


def test_a_new_placement_stops_a_role_that_may_not_read_it(site, lake):
    simulator = site.simulate(rate=50, **PLACED | {"placements": 2})
    worker = site.start(simulator, lake, role="reader")
    worker.wait_for_records(lake, 1)
    simulator.restart(placements=3, hidden_functions=1)
    worker.wait_for_log("3 placements.*grant the role EXECUTE on each")
