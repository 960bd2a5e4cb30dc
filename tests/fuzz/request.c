/* A request's body, on its way to being a connector. The policy allows nothing, so the input can
 * reach no file, variable or server. */
#include "admin/config_validation.h"
#include "admin/secrets.h"
#include "base/json/document.h"
#include "base/options/policy.h"
#include "cli/app/print_sink.h"
#include "config/connect_properties.h"
#include "engine/sink/host.h"
#include "spanner/query/source.h"
#include "spanner/stream/source.h"
#include "target.h"

static void make_connector(const json_t *flat) {
    static const sl_source_type *const types[] = {&sl_change_stream_source, &sl_query_source, NULL};
    static const sl_policy nothing;
    SL_AUTO(sl_config_free)
    sl_config worker = {
        .source_types = types, .plugins.host = &sl_host_table, .worker.name = "worker"};
    sl_plugins_add_built_in(&worker.plugins, sl_print_sink_entry);

    json_auto_t *shown = sl_secrets_hide(&worker, flat);
    SL_ASSERT(json_object_size(shown) == json_object_size(flat));

    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_AUTO(sl_connector_config_free) sl_connector_config connector = {0};
    sl_error err = {0};
    if (sl_flat_to_spec(flat, &nothing, &spec, &err) != SL_OK ||
        sl_connector_config_make(&connector, &worker, &spec, &err) != SL_OK)
        SL_ASSERT(err.status == SL_FATAL && err.message[0] != '\0');
}

void fuzz(sl_bytes input) {
    sl_json_flaw flaw;
    json_auto_t *body = sl_json_document_read(input, &flaw);
    SL_AUTO(sl_reply_free) sl_reply reply = {0};
    json_auto_t *flat = sl_config_validation_read(body, NULL, &reply);
    SL_ASSERT((flat == NULL) == (reply.status == 400));
    if (flat != NULL)
        make_connector(flat);
}
