"""A backfill on the status page."""

import pytest
from test_backfill_control import NO_TRANSFERS, Bank
from test_status_page import page, shared_browser  # noqa: F401

pytestmark = pytest.mark.unsanitized


def test_a_backfill_shows_in_its_row_until_it_has_sent_every_table(site, page):  # noqa: F811
    bank = Bank(site, simulated={"faults": [NO_TRANSFERS]})
    page.open(bank.api.url + "/ui")
    bank.backfill().wait()
    bank.wait_until_only_transfers_is_left()
    bank.api.pause()
    page.wait_for(".row-backfill", [bank.api.detail()["backfill"]["text"]])

    bank.backfill("--cancel").wait()
    bank.api.resume()
    cancelled = bank.wait_for_progress(state="cancelled")
    page.wait_for('.row-backfill[data-tone="warn"]', [cancelled["text"]])

    bank.backfill("--tables=Accounts", "--wait").wait()
    page.wait_for(".backfill", [bank.wait_for_progress(state="done")["text"]])
    assert page.evaluate("document.querySelector('.row-backfill').hidden")
