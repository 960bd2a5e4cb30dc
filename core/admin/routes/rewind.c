/* Moves a stopped connector to a time. */
#include "admin/config_keys.h"
#include "admin/routes/routes.h"
#include "engine/recovery/offsets.h"

typedef struct order {
    sl_rewind rewind;
    sl_time time;
} order;

static sl_status carry_out(void *context, const sl_connector_config *config, sl_store *store,
                           sl_error *err) {
    order *self = context;
    return sl_offsets_rewind(config, store, self->rewind, &self->time, err);
}

void sl_post_rewind(const sl_request *request, sl_reply *reply) {
    order self = {.rewind = {sl_flat_get(request->body, "to"),
                             json_is_true(json_object_get(request->body, "skip"))}};
    if (self.rewind.to == NULL) {
        sl_reply_error(
            reply, 400,
            "Send {\"to\": \"2026-01-02T03:04:05Z\"}; or \"now\" or \"earliest\" for the time.");
        return;
    }
    if (sl_with_position(request, true, carry_out, &self, reply))
        sl_reply_json(reply, 200,
                      json_pack("{s:s++}", "message", "Once resumed, it sends every change from ",
                                sl_time_format(self.time).text, " on."));
}
