#include "table_topics.h"

struct table_topic {
    char *table, *topic, *compared, *unrouted;
    bool depends_on_replacement;
};

void table_topics_free(table_topics *topics) {
    SL_FOR_EACH (entry, &topics->all) {
        free((*entry)->table);
        free((*entry)->topic);
        free((*entry)->compared);
        free((*entry)->unrouted);
        free(*entry);
    }
    free(topics->all.items);
    sl_map_free(&topics->by_table);
    sl_map_free(&topics->by_compared);
    sl_map_free(&topics->by_unrouted);
}

static sl_status check_not_reserved(const kafka_context *context, const table_topic *entry,
                                    sl_error *err) {
    const char *topic = entry->topic;
    const char *owner = names_owner(context, topic);
    if (owner != NULL)
        return sl_fail(err, SL_FATAL,
                       "table %s would go to %s, which Kafka takes for %s topic. Change topic",
                       entry->table, topic, owner);
    return SL_OK;
}

static sl_status check_among_others(const table_topics *topics, const table_topic *entry,
                                    sl_error *err) {
    const table_topic *other = sl_map_get(&topics->by_unrouted, sl_text(entry->unrouted));
    if (other != NULL && (entry->depends_on_replacement || other->depends_on_replacement))
        return sl_fail(err, SL_FATAL,
                       "tables %s and %s would be mixed in topic %s, as each character that Kafka "
                       "forbids becomes _. Put one in exclude_tables, and give it a sink with "
                       "another topic",
                       other->table, entry->table, entry->topic);
    other = sl_map_get(&topics->by_compared, sl_text(entry->compared));
    if (other != NULL && strcmp(other->topic, entry->topic) != 0)
        return sl_fail(err, SL_FATAL,
                       "tables %s and %s would go to topics %s and %s, and Kafka cannot have both, "
                       "as it takes . and _ for the same. Rename one with topic_routes, or put it "
                       "in exclude_tables",
                       other->table, entry->table, other->topic, entry->topic);
    return SL_OK;
}

static void add_if_first(sl_map *map, const char *key, table_topic *entry) {
    if (sl_map_get(map, sl_text(key)) == NULL)
        sl_map_add(map, sl_text(key), entry);
}

static sl_status add(table_topics *topics, const kafka_context *context, sl_bytes table,
                     table_topic **added, sl_error *err) {
    table_topic *entry = *added = *SL_PUSH(&topics->all) = sl_alloc(sizeof *entry);
    entry->table = sl_bytes_dup(table);
    SL_TRY(names_route(context, table, &entry->topic, err));
    entry->compared = names_compared(entry->topic);
    entry->unrouted = names_topic(context->topic, context->connector, table);
    entry->depends_on_replacement = names_depend_on_replacement(context, table, entry->topic);
    SL_TRY(check_not_reserved(context, entry, err));
    SL_TRY(check_among_others(topics, entry, err));

    sl_map_add(&topics->by_table, (sl_bytes){entry->table, table.size}, entry);
    add_if_first(&topics->by_compared, entry->compared, entry);
    add_if_first(&topics->by_unrouted, entry->unrouted, entry);
    return SL_OK;
}

sl_status table_topics_find(table_topics *topics, const kafka_context *context, sl_bytes table,
                            const char **topic, sl_error *err) {
    table_topic *entry = sl_map_get(&topics->by_table, table);
    if (entry == NULL)
        SL_TRY(add(topics, context, table, &entry, err));
    *topic = entry->topic;
    return SL_OK;
}

const char *table_topics_at(const table_topics *topics, size_t index) {
    return topics->all.items[index]->topic;
}
