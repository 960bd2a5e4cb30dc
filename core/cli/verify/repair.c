#include "cli/verify/repair.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/os/log.h"
#include "cli/verify/sink_keys.h"

#define ROUTE "/spanline/connectors/{}/backfill"

enum {
    PAGE_KEYS = 1000,
    PAGE_BYTES = 60 << 10, /* Of the 64 KiB that a request may have. */
    /* A table that lacks more rows than this, and over a tenth of them, is quicker sent whole. */
    MANY_ROWS = 10000,
    MAX_TURNS_LOST = 10, /* To other clients' requests. */
};

typedef struct repair {
    sl_admin_client *client;
    sl_findings *findings;
    json_t *page; /* Lists of keys, by table. */
    size_t page_keys, page_bytes;
    uint64_t keys_sent;
} repair;

static void repair_free(repair *self) {
    json_decref(self->page);
    if (sl_log_has_status_line())
        sl_log_status_line("");
}

/* Requests -------------------------------------------------------------------------------------*/

static bool is_busy(const json_t *report) {
    return sl_member_is(report, "state", "requested") || sl_member_is(report, "state", "running") ||
           sl_member_is(report, "state", "cancelling");
}

/* Fails if the connector does nothing more until a person acts. */
static sl_status check_is_active(repair *self, sl_error *err) {
    json_auto_t *status = sl_admin_client_connector_status(self->client, self->findings->connector);
    if (status == NULL)
        return sl_fail(err, SL_FATAL, "%s", self->client->problem);
    if (sl_member_is(status, "activity", "complete"))
        return sl_fail(
            err, SL_FATAL,
            "the connector has reached its `end`. Remove that, and repair again once it runs");
    if (sl_connector_status_is_halted(status))
        return sl_fail(err, SL_FATAL, "the connector is %s. Repair again once it runs. %s",
                       sl_member_text(status, "activity"), sl_member_text(status, "advice"));
    return SL_OK;
}

/* Waits until no backfill runs. Owns: the caller gets *report. */
static sl_status await_rest(repair *self, json_t **report, bool *has_waited, sl_error *err) {
    sl_backoff backoff = {.first_ms = 20, .ceiling_ms = 1000};
    for (*has_waited = false;; *has_waited = true) {
        json_decref(*report);
        *report = sl_admin_client_call(self->client, "GET", ROUTE, self->findings->connector, NULL);
        if (*report == NULL)
            return sl_fail(err, SL_FATAL, "%s", self->client->problem);
        if (!is_busy(*report))
            return SL_OK;
        SL_TRY(check_is_active(self, err));
        usleep((useconds_t)sl_backoff_next(&backoff) * 1000);
    }
}

/* The worker refuses a request while another backfill runs. That may have ended by the time that
 * its state is asked for, so only a second refusal with none running is final. */
static sl_status submit(repair *self, const json_t *body, sl_error *err) {
    json_auto_t *report = NULL;
    for (int turns = 0, unexplained = 0; turns < MAX_TURNS_LOST && unexplained < 2; turns++) {
        json_auto_t *reply =
            sl_admin_client_call(self->client, "POST", ROUTE, self->findings->connector, body);
        if (reply != NULL)
            return SL_OK;
        sl_fail(err, SL_FATAL, "%s", self->client->problem);
        bool has_waited;
        SL_TRY(await_rest(self, &report, &has_waited, err));
        unexplained += !has_waited;
    }
    return SL_FATAL;
}

/* `what` is "keys" or "tables". */
static sl_status backfill(repair *self, const char *what, json_t *choice, sl_error *err) {
    json_auto_t *body = json_pack("{s:[s], s:O}", "sinks", self->findings->sink, what, choice);
    SL_AUTO_FREE char *line =
        sl_format("repairing sink \"%s\": waiting for the worker, %" PRIu64 " keys sent so far",
                  self->findings->sink, self->keys_sent);
    if (sl_log_has_status_line())
        sl_log_status_line(line);
    SL_TRY(check_is_active(self, err));
    SL_TRY(submit(self, body, err));
    json_auto_t *report = NULL;
    bool has_waited;
    SL_TRY(await_rest(self, &report, &has_waited, err));
    /* The report's state would not do, since it also tells of other sinks' earlier backfills. */
    if (json_is_true(json_object_get(json_object_get(report, "request"), "cancel")))
        return sl_fail(err, SL_FATAL, "its backfill was cancelled");
    return SL_OK;
}

/* Keys -----------------------------------------------------------------------------------------*/

static sl_status send_page(repair *self, sl_error *err) {
    if (self->page_keys > 0)
        SL_TRY(backfill(self, "keys", self->page, err));
    json_object_clear(self->page);
    self->keys_sent += self->page_keys;
    self->page_keys = self->page_bytes = 0;
    return SL_OK;
}

static sl_status add_key(repair *self, const char *table, sl_bytes text, sl_error *err) {
    json_auto_t *key = sl_key_parse(text);
    size_t key_bytes = json_dumpb(key, NULL, 0, JSON_COMPACT) + strlen(",");
    size_t table_bytes = 2 * strlen(table) + strlen("\"\":[],");
    if (self->page_keys == PAGE_KEYS || self->page_bytes + table_bytes + key_bytes > PAGE_BYTES)
        SL_TRY(send_page(self, err));
    if (json_object_get(self->page, table) == NULL) {
        json_object_set_new(self->page, table, json_array());
        self->page_bytes += table_bytes;
    }
    json_array_append(json_object_get(self->page, table), key);
    self->page_keys++;
    self->page_bytes += key_bytes;
    return SL_OK;
}

/* The worker takes no keys of a table whose key is masked. */
static bool is_sent_whole(const sl_table_findings *table) {
    uint64_t lacking = table->differences[SL_MISSING] + table->differences[SL_UNEQUAL];
    return table->has_masked_key ? lacking > 0 : lacking > MANY_ROWS && lacking > table->rows / 10;
}

static sl_status send_keys(repair *self, sl_error *err) {
    sl_spill *keys = &self->findings->keys;
    SL_TRY(sl_spill_seek(keys, 0, err));
    for (uint64_t i = 0; i < keys->rows; i++) {
        sl_hashed_row row;
        SL_TRY(sl_spill_read(keys, &row, err));
        const sl_table_findings *table = &self->findings->tables.items[row.table];
        if (!table->has_masked_key && (row.kind == SL_ROW_DELETED || !is_sent_whole(table)))
            SL_TRY(add_key(self, table->name, row.key, err));
    }
    return send_page(self, err);
}

sl_status sl_repair(sl_admin_client *client, sl_findings *findings, sl_error *err) {
    SL_AUTO(repair_free) repair self = {client, findings, .page = json_object()};
    json_auto_t *tables = json_array();
    SL_FOR_EACH (table, &findings->tables) {
        if (is_sent_whole(table))
            json_array_append_new(tables, json_string(table->name));
        if (table->has_masked_key && table->differences[SL_EXTRA] > 0)
            sl_findings_note(
                findings,
                "%s: its extra rows are left, since a sink masks their keys and so the "
                "worker cannot name them. Remove them from the sink yourself.",
                table->name);
    }
    if (json_array_size(tables) > 0)
        SL_TRY(backfill(&self, "tables", tables, err));
    SL_TRY(send_keys(&self, err));
    sl_findings_note(findings, "Sent again: keys %" PRIu64 ", whole tables %zu.", self.keys_sent,
                     json_array_size(tables));
    return SL_OK;
}
