#include "engine/connectors/config_dialect.h"

#include "config/connect_properties.h"

sl_translation_setup sl_translation_setup_of(const sl_worker_config *worker) {
    return (sl_translation_setup){.kafka = worker->kafka,
                                  .emulator_host = getenv("SPANNER_EMULATOR_HOST"),
                                  .is_shared = sl_is_clustered(worker)};
}

sl_status sl_config_dialect_to_spec(const json_t *flat, const sl_worker_config *worker,
                                    const sl_policy *policy, sl_connector_spec *spec,
                                    sl_error *err) {
    if (json_object_get(flat, SL_UNREADABLE_KEY) != NULL)
        return sl_fail(err, SL_FATAL,
                       "its stored config is damaged, or needs a newer version; run the version "
                       "that wrote it, or send the config again");
    if (!sl_is_debezium(flat))
        return sl_flat_to_spec(flat, policy, spec, err);
    SL_AUTO(sl_translation_free)
    sl_translation translation = sl_translate_debezium(flat, sl_translation_setup_of(worker));
    void *first = json_object_iter(translation.refusals);
    if (first != NULL)
        return sl_fail(err, SL_FATAL, "%s: %s", json_object_iter_key(first),
                       json_string_value(json_object_iter_value(first)));
    return sl_flat_to_spec(translation.flat, policy, spec, err);
}

const char *sl_config_dialect_source_type(const json_t *flat) {
    return sl_is_debezium(flat) ? SL_DEBEZIUM_SOURCE_TYPE
                                : json_string_value(json_object_get(flat, "connector.class"));
}
