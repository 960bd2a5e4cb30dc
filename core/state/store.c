#include "state/store.h"

#include "base/json/document.h"

void sl_saved_free(sl_saved *saved) {
    SL_FOR_EACH (sink, &saved->sinks) {
        free(sink->name);
        sl_entries_free(&sink->entries);
        sl_buffer_free(&sink->note);
    }
    free(saved->sinks.items);
    *saved = (sl_saved){0};
}

sl_entries *sl_store_batch_add(sl_store_batch *batch, sl_store_update update) {
    sl_entries *entries = sl_alloc(sizeof *entries);
    update.entries = entries;
    *SL_PUSH(batch) = update;
    return entries;
}

void sl_store_batch_free(sl_store_batch *batch) {
    SL_FOR_EACH (update, batch) {
        sl_entries_free((sl_entries *)update->entries);
        free((sl_entries *)update->entries);
    }
    free(batch->items);
}

sl_status sl_store_claim(sl_store *store, const sl_claim *claim, sl_store **claimed,
                         sl_error *err) {
    if (store->ops->claim != NULL)
        return store->ops->claim(store, claim, claimed, err);
    *claimed = store;
    return SL_OK;
}

void sl_store_release(sl_store **claimed) {
    if (*claimed != NULL && (*claimed)->ops->claim != NULL)
        sl_store_close(*claimed);
    *claimed = NULL;
}

void sl_store_close(sl_store *store) {
    if (store != NULL)
        store->ops->close(store);
}

sl_status sl_store_load_definition(sl_store *store, const char *connector, const char *kind,
                                   char **text, sl_error *err) {
    json_auto_t *definitions = json_object();
    SL_TRY(sl_store_load_definitions(store, definitions, err));
    *text = sl_strdup(sl_member_text(json_object_get(definitions, connector), kind));
    return SL_OK;
}
