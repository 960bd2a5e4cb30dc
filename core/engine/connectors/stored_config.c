#include "engine/connectors/stored_config.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/json/document.h"
#include "base/os/clock.h"
#include "engine/connectors/config_dialect.h"

enum { FORMAT_VERSION = 1 };

char *sl_stamp_new(void) {
    static atomic_uint_fast64_t count;
    return sl_format("%s %" PRIuFAST64, sl_time_format(sl_clock_wall()).text,
                     atomic_fetch_add(&count, 1));
}

void sl_stored_config_set(json_t *changes, const json_t *flat, bool is_from_file) {
    SL_AUTO_FREE char *stamp = sl_stamp_new();
    json_auto_t *record =
        json_pack("{s:i,s:s,s:s,s:o}", "oldest_reader", FORMAT_VERSION, "origin",
                  is_from_file ? "file" : "api", "stamp", stamp, "config", json_deep_copy(flat));
    SL_AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    json_object_set_new(changes, "config", json_string(text));
}

void sl_stored_config_set_target(json_t *changes, sl_target target) {
    json_object_set_new(changes, SL_TARGET_KIND,
                        target != SL_TARGET_RUNNING ? json_string(sl_target_names[target])
                                                    : json_null());
}

static char *restart_kind(int task) {
    return task >= 0 ? sl_format("restart/%d", task) : sl_strdup("restart");
}

void sl_stored_config_set_restart(json_t *changes, int task) {
    SL_AUTO_FREE char *kind = restart_kind(task);
    SL_AUTO_FREE char *stamp = sl_stamp_new();
    json_object_set_new(changes, kind, json_string(stamp));
}

void sl_stored_config_clear(json_t *changes, const json_t *stored) {
    /* First, so that no worker starts it for want of a target. */
    json_object_set_new(changes, "config", json_null());
    const char *kind;
    json_t *text;
    json_object_foreach ((json_t *)stored, kind, text)
        json_object_set_new(changes, kind, json_null());
}

json_t *sl_stored_config_get(const json_t *stored, bool *is_from_file) {
    if (json_object_get(stored, "config") == NULL)
        return NULL;
    json_auto_t *record = json_loads(sl_member_text(stored, "config"), 0, NULL);
    json_t *flat = json_object_get(record, "config");
    *is_from_file = strcmp(sl_member_text(record, "origin"), "file") == 0;
    if (!json_is_object(flat) ||
        json_integer_value(json_object_get(record, "oldest_reader")) > FORMAT_VERSION)
        return json_pack("{s:s}", SL_UNREADABLE_KEY, "");
    return json_incref(flat);
}

sl_target sl_stored_config_target(const json_t *stored) {
    const char *name = sl_member_text(stored, SL_TARGET_KIND);
    if (*name == '\0' || strcmp(name, sl_target_names[SL_TARGET_RUNNING]) == 0)
        return SL_TARGET_RUNNING;
    return strcmp(name, sl_target_names[SL_TARGET_PAUSED]) == 0 ? SL_TARGET_PAUSED
                                                                : SL_TARGET_STOPPED;
}

uint64_t sl_stored_config_config_stamp(const json_t *stored) {
    return sl_hash(sl_text(sl_member_text(stored, "config")));
}

uint64_t sl_stored_config_restart_stamp(const json_t *stored, uint32_t task) {
    SL_AUTO_FREE char *kind = restart_kind((int)task);
    return sl_hash(sl_text(sl_member_text(stored, "restart"))) +
           3 * sl_hash(sl_text(sl_member_text(stored, kind)));
}
