/* The routes that start, follow and cancel a connector's backfill. */
#include "admin/routes/routes.h"
#include "engine/recovery/backfill_control.h"
#include "engine/recovery/backfill_report.h"

static sl_status report(void *result, const sl_connector_config *config, sl_store *store,
                        sl_error *err) {
    return sl_backfill_report(config, store, result, err);
}

static void reply_with_report(const sl_request *request, unsigned status, sl_reply *reply) {
    json_t *body = NULL;
    sl_error err;
    sl_change_result result = sl_registry_with_position(request->admin->registry, request->name,
                                                        false, report, &body, &err);
    if (sl_reply_unless_done(reply, result, request->name, NULL, &err))
        sl_reply_json(reply, status, body);
}

void sl_get_backfill(const sl_request *request, sl_reply *reply) {
    reply_with_report(request, 200, reply);
}

static sl_status check(void *order, const sl_connector_config *config, sl_store *store,
                       sl_error *err) {
    return sl_backfill_check(config, store, order, err);
}

static sl_status ask(void *order, const sl_connector_config *config, sl_store *store,
                     sl_error *err) {
    return sl_backfill_ask(config, store, order, err);
}

/* `asked` is NULL to cancel. */
static void place_order(const sl_request *request, const json_t *asked, sl_reply *reply) {
    sl_registry *registry = request->admin->registry;
    json_auto_t *to_store = json_object();
    sl_backfill_order order = {.asked = asked, .request = to_store};
    sl_error err;
    sl_change_result checked =
        sl_registry_with_position(registry, request->name, false, check, &order, &err);
    sl_change_result result =
        checked == SL_CHANGE_DONE
            ? sl_registry_restart_after(registry, request->name, ask, &order, &err)
            : checked;
    if (order.is_untimely)
        sl_reply_error(reply, 409, "%s", err.message);
    else if (checked == SL_CHANGE_FAILED)
        sl_reply_error(reply, err.status == SL_RETRY ? 503 : 400, "%s", err.message);
    else if (sl_reply_unless_done(reply, result, request->name, NULL, &err))
        reply_with_report(request, 202, reply);
}

void sl_post_backfill(const sl_request *request, sl_reply *reply) {
    json_auto_t *everything = json_object();
    place_order(request, request->body != NULL ? request->body : everything, reply);
}

void sl_delete_backfill(const sl_request *request, sl_reply *reply) {
    place_order(request, NULL, reply);
}
