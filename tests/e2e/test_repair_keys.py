"""A repair is refused if Spanner could not read one of its keys, as that stops the connector."""

from copies import BACKFILL, ask, finish, serve_bank

SAMPLE = {"Label": "a", "Digest": "AA==", "TakenAt": None}


def test_a_key_whose_text_is_not_spanners_is_refused(site, lake):
    simulator = site.simulate(backlog=50)
    api = serve_bank(site, simulator, lake, start="now")
    wrong = [{"Label": 5}, {"Label": ["a"]}, {"Digest": "AA"}, {"Digest": "AB=="}, {"Digest": 1234}]
    requests = [{"Samples": [SAMPLE | part]} for part in wrong]
    for keys in *requests, {"audit.Events": [{"EventId": "x" * 36}]}:
        assert "key 1 of table" in api.refusal(400, "POST", BACKFILL, {"keys": keys})
    event = {"EventId": "ABCDEF00-0000-0000-0000-000000000000"}
    ask(api, keys={"Samples": [SAMPLE], "audit.Events": [event]})
    finish(api, simulator, "repair")
    assert len(lake.records()) == 2
