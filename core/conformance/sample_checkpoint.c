#include "conformance/sample_checkpoint.h"

#include <inttypes.h>

static void put_partition(sl_entries *changes, int64_t position, sl_bytes value) {
    SL_AUTO_FREE char *key = sl_format("partition/é %" PRId64, position);
    sl_entries_put(changes, sl_text(key), value);
}

void sl_sample_checkpoint_add_changes(sl_entries *changes, int64_t from, int64_t to) {
    if (from == to)
        return;
    if (from == SL_NO_POSITION)
        sl_entries_put(changes, SL_LITERAL("header"), SL_LITERAL("\0not\ntext\xff"));
    else
        put_partition(changes, from, (sl_bytes){0});
    put_partition(changes, to, SL_LITERAL("open"));
    sl_entries_put(changes, SL_LITERAL("position"), (sl_bytes){(const char *)&to, sizeof to});
}

static bool is_checkpoint_of(const sl_entries *restored, int64_t position) {
    SL_AUTO(sl_entries_free) sl_entries wanted = {0};
    sl_sample_checkpoint_add_changes(&wanted, SL_NO_POSITION, position);
    size_t count = 0;
    SL_FOR_EACH (entry, &restored->all) {
        if (entry->value.data == NULL)
            continue;
        const sl_entry *match = sl_entries_find(&wanted, entry->key);
        if (match == NULL || !sl_bytes_equal(match->value, entry->value))
            return false;
        count++;
    }
    return count == wanted.all.count;
}

sl_status sl_sample_checkpoint_recognise(const sl_entries *restored, int64_t committed,
                                         int64_t offered, int64_t *position, sl_error *err) {
    bool is_offered = is_checkpoint_of(restored, offered);
    if (!is_offered && !is_checkpoint_of(restored, committed))
        return sl_fail(err, SL_FATAL,
                       "open did not restore the entries as the last commit left them");
    *position = is_offered ? offered : committed;
    return SL_OK;
}
