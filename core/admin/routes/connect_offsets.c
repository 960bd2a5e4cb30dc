/* The routes for offsets: Kafka Connect's, in the shape of Debezium's connector, and rewind. */
#include <poll.h>

#include "admin/overview.h"
#include "admin/routes/routes.h"
#include "base/text/backfill_advice.h"
#include "base/text/time_input.h"
#include "config/connect_properties.h"
#include "engine/recovery/offsets.h"

enum { STOP_WAIT_MS = 30000, RECHECK_MS = 20 };

static bool is_on_its_way_to_a_stop(const sl_admin *admin, const char *name) {
    SL_AUTO(sl_listings_free) sl_listings found = sl_registry_list(admin->registry, name);
    json_auto_t *overview = sl_overview(admin, name);
    const char *state = sl_flat_get(json_array_get(overview, 0), "state");
    return found.count > 0 && found.items->target == SL_TARGET_STOPPED && state != NULL &&
           strcmp(state, "STOPPED") != 0;
}

/* Calls `task` with the stored position of the request's connector. If that `moves` the position,
 * it first waits a while for tasks that are still stopping. False once it has filled the reply with
 * an error. */
static bool with_position(const sl_request *request, bool moves, sl_position_task *task,
                          void *context, sl_reply *reply) {
    for (int64_t deadline_ms = sl_clock_ms() + STOP_WAIT_MS;
         moves && sl_clock_ms() < deadline_ms &&
         is_on_its_way_to_a_stop(request->admin, request->name);)
        poll(NULL, 0, RECHECK_MS);
    sl_error err;
    sl_change_result result = sl_registry_with_position(request->admin->registry, request->name,
                                                        moves, task, context, &err);
    return sl_reply_unless_done(reply, result, request->name, NULL, &err);
}

static sl_status list_offsets(void *offsets, const sl_connector_config *config, sl_store *store,
                              sl_error *err) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    SL_TRY(sl_offsets_read(config, store, &position, err));
    for (size_t i = 0; position != NULL && i < position->partitions.count; i++) {
        const sl_partition *partition = position->partitions.items[i];
        if (!sl_partition_is_finished(partition))
            json_array_append_new(offsets,
                                  json_pack("{s:{s:o},s:{s:o}}", "partition", "partitionToken",
                                            sl_json_text(partition->token), "offset", "offset",
                                            sl_json_time(partition->position.time)));
    }
    return SL_OK;
}

void sl_get_offsets(const sl_request *request, sl_reply *reply) {
    json_auto_t *offsets = json_array();
    if (with_position(request, false, list_offsets, offsets, reply))
        sl_reply_json(reply, 200, json_pack("{s:O}", "offsets", offsets));
}

static sl_status reset(void *context, const sl_connector_config *config, sl_store *store,
                       sl_error *err) {
    (void)context;
    return sl_offsets_reset(config, store, err);
}

static void reply_done(sl_reply *reply, const char *verb) {
    sl_reply_json(reply, 200,
                  json_pack("{s:s++}", "message", "The offsets for this connector have been ", verb,
                            " successfully"));
}

void sl_delete_offsets(const sl_request *request, sl_reply *reply) {
    if (with_position(request, true, reset, NULL, reply))
        reply_done(reply, "reset");
}

/* Adds each entry to an object of token to time, with null for one to forget. */
static sl_status index_offsets(const json_t *entries, json_t *by_token, sl_error *err) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i),
                     *offset = json_object_get(entry, "offset");
        const char *token = sl_flat_get(json_object_get(entry, "partition"), "partitionToken"),
                   *text = sl_flat_get(offset, "offset");
        sl_time time = 0;
        if (token == NULL || (!json_is_null(offset) && text == NULL))
            return sl_fail(err, SL_FATAL,
                           "Write each offset as "
                           "{\"partition\":{\"partitionToken\":\"...\"},\"offset\":{\"offset\":"
                           "\"2026-01-02T03:04:05Z\"}}.");
        if (text != NULL && sl_time_input_read(text, "", &time, err) != SL_OK)
            return sl_wrap(err, "offset");
        json_object_set_new(by_token, token, text != NULL ? json_integer(time) : json_null());
    }
    return SL_OK;
}

/* Partitions depend on each other, so one cannot move alone: all start from the least time. The
 * root's token, "", stands for all. */
static sl_status alter(void *entries, const sl_connector_config *config, sl_store *store,
                       sl_error *err) {
    json_auto_t *listed = json_array(), *before = json_object(), *asked = json_object();
    SL_TRY(list_offsets(listed, config, store, err));
    SL_TRY(index_offsets(listed, before, err));
    SL_TRY(index_offsets(entries, asked, err));
    if (json_object_get(asked, "") == NULL)
        json_object_update_missing(asked, before);
    if (json_equal(asked, before))
        return SL_OK;

    sl_time least = SL_TIME_MAX;
    bool forgets = false;
    const char *token;
    json_t *time;
    json_object_foreach (asked, token, time) {
        forgets |= json_is_null(time) && (*token == '\0' || json_object_get(before, token) != NULL);
        least = json_is_null(time) ? least : SL_MIN(least, json_integer_value(time));
    }
    if (least == SL_TIME_MAX)
        return sl_offsets_reset(config, store, err);
    if (forgets)
        return sl_fail(err, SL_FATAL,
                       "One partition cannot be forgotten alone, since its children depend on it. "
                       "Give it a time, or reset all offsets.");
    return sl_offsets_rewind(config, store, (sl_rewind){sl_time_format(least).text, true}, &least,
                             err);
}

void sl_patch_offsets(const sl_request *request, sl_reply *reply) {
    json_t *entries = json_object_get(request->body, "offsets");
    if (json_array_size(entries) == 0)
        sl_reply_error(reply, 400,
                       "Partitions / offsets need to be provided for an alter offsets request");
    else if (with_position(request, true, alter, entries, reply))
        reply_done(reply, "altered");
}

/* Our own route, which moves a stopped connector to a time --------------------------------------*/

typedef struct order {
    sl_rewind rewind;
    sl_time time;
    bool has_skipped;
} order;

static sl_status carry_out(void *context, const sl_connector_config *config, sl_store *store,
                           sl_error *err) {
    order *self = context;
    /* With skip, a rewind works even where no position can be chosen. */
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *before = NULL;
    bool is_unknown = sl_offsets_read(config, store, &before, err) != SL_OK;
    SL_TRY(sl_offsets_rewind(config, store, self->rewind, &self->time, err));
    self->has_skipped = is_unknown || (before != NULL && (sl_checkpoint_is_in_snapshot(before) ||
                                                          self->time > before->low_watermark));
    return SL_OK;
}

/* Owns: the caller. */
static json_t *describe_rewind(const order *self, const char *connector) {
    SL_AUTO_FREE char *healing = sl_backfill_advice(connector);
    return json_sprintf("Once resumed, it sends every change from %s on%s%s.",
                        sl_time_format(self->time).text,
                        self->has_skipped ? ", and skips what it had yet to send. " : "",
                        self->has_skipped ? healing : "");
}

void sl_post_rewind(const sl_request *request, sl_reply *reply) {
    order self = {.rewind = {sl_flat_get(request->body, "to"),
                             json_is_true(json_object_get(request->body, "skip"))}};
    if (self.rewind.to == NULL)
        sl_reply_error(
            reply, 400,
            "Send {\"to\": \"2026-01-02T03:04:05Z\"}; or \"now\" or \"earliest\" for the time.");
    else if (with_position(request, true, carry_out, &self, reply))
        sl_reply_json(reply, 200,
                      json_pack("{s:o}", "message", describe_rewind(&self, request->name)));
}
