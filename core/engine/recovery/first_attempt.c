#include "engine/recovery/first_attempt.h"

#include "engine/recovery/offsets.h"

#define KIND "first-attempt"

/* 0 if none is stored. */
static sl_status load(const sl_connector_config *config, sl_store *store, sl_time *time,
                      sl_error *err) {
    SL_AUTO_FREE char *text = NULL;
    SL_TRY(sl_store_load_definition(store, config->name, KIND, &text, err));
    if (!sl_bytes_to_int64(sl_text(text), time))
        *time = 0;
    return SL_OK;
}

/* Takes the value. */
static sl_status define(const sl_connector_config *config, sl_store *store, json_t *value,
                        sl_error *err) {
    json_auto_t *changes = json_pack("{s:o}", KIND, value);
    return sl_store_define(store, config->name, changes, err);
}

sl_status sl_first_attempt_find(const sl_connector_config *config, sl_store *store, sl_time *time,
                                sl_error *err) {
    SL_TRY(load(config, store, time, err));
    *time = *time != 0 ? *time : sl_clock_wall();
    return SL_OK;
}

static sl_status remember(const sl_connector_config *config, sl_store *store, sl_time time,
                          sl_error *err) {
    sl_time stored;
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    SL_TRY(load(config, store, &stored, err));
    SL_TRY(sl_offsets_read(config, store, &position, err));
    return stored == 0 && position == NULL
               ? define(config, store, json_sprintf("%lld", (long long)time), err)
               : SL_OK;
}

void sl_first_attempt_remember(const sl_connector_config *config, sl_store *store, sl_time time) {
    sl_error err;
    if (config->task == 0 && config->replay == NULL && config->source_type->earliest != NULL &&
        remember(config, store, time, &err) != SL_OK)
        sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_DEBUG,
               "the time of this attempt was not stored: %s", err.message);
}

sl_status sl_first_attempt_forget(const sl_connector_config *config, sl_store *store,
                                  sl_error *err) {
    sl_time stored;
    SL_TRY(load(config, store, &stored, err));
    return stored != 0 && config->task == 0 ? define(config, store, json_null(), err) : SL_OK;
}
