#include "topic.h"

#include "config.h"

#include "base/text/percent.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ID_CHARACTERS LETTERS "0123456789-_.~+%"
/* Project ids under a domain have dots and a colon. */
#define PROJECT_CHARACTERS LETTERS "0123456789-_.:"
#define PLACEHOLDER "{table}"

#define ID_RULE                                                                                    \
    "a topic id has 3 to 255 letters, digits and -_.~+%%, and starts with a letter but not with "  \
    "\"goog\""

enum { MAX_PROJECT_BYTES = 128 };

static bool is_one_of(char c, const char *characters) {
    return c != '\0' && strchr(characters, c) != NULL;
}

static bool pass(sl_bytes *text, const char *prefix) {
    if (!sl_bytes_start_with(*text, sl_text(prefix)))
        return false;
    *text = sl_bytes_after(*text, strlen(prefix));
    return true;
}

static bool split(const char *pattern, sl_bytes *project, sl_bytes *id) {
    *id = sl_text(pattern);
    bool is_old_spelling = pass(id, "/topics/");
    if (!is_old_spelling && !pass(id, "projects/"))
        return false;
    *project = (sl_bytes){id->data, strspn(id->data, PROJECT_CHARACTERS)};
    *id = sl_bytes_after(*id, project->size);
    return project->size > 0 && project->size <= MAX_PROJECT_BYTES &&
           pass(id, is_old_spelling ? "/" : "/topics/");
}

/* Each character that an id forbids becomes one underscore. */
static void add_table(sl_buffer *out, sl_bytes table) {
    for (size_t i = 0; i < table.size; i++) {
        bool continues_a_character = ((uint8_t)table.data[i] & 0xC0) == 0x80;
        if (is_one_of(table.data[i], ID_CHARACTERS))
            sl_buffer_add_char(out, table.data[i]);
        else if (!continues_a_character)
            sl_buffer_add_char(out, '_');
    }
}

static bool is_valid_id(const char *id) {
    size_t size = strlen(id);
    return size >= PUBSUB_MIN_TOPIC_ID_BYTES && size <= PUBSUB_MAX_TOPIC_ID_BYTES &&
           strspn(id, ID_CHARACTERS) == size && is_one_of(id[0], LETTERS) &&
           !sl_bytes_start_with(sl_text(id), SL_LITERAL("goog"));
}

/* Fills an empty buffer with the topic's name. False if it is not a valid one. */
static bool expand(sl_bytes project, sl_bytes id, sl_bytes table, sl_buffer *name) {
    sl_buffer_printf(name, "projects/%.*s/topics/", SL_SPAN(project));
    size_t id_at = name->size;
    while (id.size > 0) {
        if (pass(&id, PLACEHOLDER)) {
            add_table(name, table);
        } else {
            sl_buffer_add_char(name, id.data[0]);
            id = sl_bytes_after(id, 1);
        }
    }
    return is_valid_id(sl_buffer_text(name) + id_at);
}

sl_status topic_pattern_validate(const char *pattern, sl_error *err) {
    sl_bytes project, id;
    if (!split(pattern, &project, &id))
        return sl_fail(err, SL_FATAL,
                       "topic: write it as projects/PROJECT/topics/TOPIC or /topics/PROJECT/TOPIC");
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    if (!expand(project, id, SL_LITERAL("Any"), &name))
        return sl_fail(err, SL_FATAL,
                       "topic: " ID_RULE "; " PLACEHOLDER " is the only placeholder");
    return SL_OK;
}

bool topic_pattern_is_fixed(const char *pattern) {
    return strstr(pattern, PLACEHOLDER) == NULL;
}

char *topic_routing(const char *field, const char *name) {
    sl_buffer routing = {0};
    sl_buffer_printf(&routing, "%s=", field);
    sl_percent_encode(&routing, sl_text(name), sl_is_unreserved);
    return sl_buffer_text(&routing);
}

static pubsub_topic *intern(topic_set *set, const char *name) {
    pubsub_topic *topic = sl_map_get(&set->by_name, sl_text(name));
    if (topic != NULL)
        return topic;
    topic = sl_alloc(sizeof *topic);
    *topic = (pubsub_topic){.index = (uint32_t)set->all.count,
                            .name = sl_strdup(name),
                            .routing = topic_routing("topic", name)};
    *SL_PUSH(&set->all) = topic;
    sl_map_add(&set->by_name, sl_text(topic->name), topic);
    return topic;
}

static sl_status claim(topic_set *set, sl_bytes table, const char *name, sl_error *err) {
    if (topic_pattern_is_fixed(set->pattern))
        return SL_OK;
    const char *other = sl_map_get(&set->table_by_name, sl_text(name));
    if (other == NULL) {
        char *kept_name = *SL_PUSH(&set->texts) = sl_strdup(name);
        char *kept_table = *SL_PUSH(&set->texts) = sl_bytes_dup(table);
        sl_map_add(&set->table_by_name, sl_text(kept_name), kept_table);
    } else if (!sl_bytes_equal(sl_text(other), table)) {
        return sl_fail(err, SL_FATAL,
                       "tables %s and %.*s would be mixed in %s, as each character that Pub/Sub "
                       "forbids becomes _. Put one in exclude_tables, and give it a sink with "
                       "another topic",
                       other, SL_SPAN(table), name);
    }
    return SL_OK;
}

sl_status topic_set_expect(topic_set *set, sl_strings tables, sl_error *err) {
    sl_bytes project, id;
    SL_ASSERT(split(set->pattern, &project, &id));
    for (size_t i = 0; i < tables.count; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer name = {0};
        sl_bytes table = sl_text(tables.items[i]);
        /* An invalid id does no harm until the table has a record. */
        if (expand(project, id, table, &name))
            SL_TRY(claim(set, table, sl_buffer_text(&name), err));
    }
    return SL_OK;
}

static sl_status learn(topic_set *set, sl_bytes table, uint32_t table_index, sl_error *err) {
    sl_bytes project, id;
    SL_ASSERT(split(set->pattern, &project, &id));
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    if (!expand(project, id, table, &name))
        return sl_fail(err, SL_FATAL,
                       "table %.*s would go to %s, but " ID_RULE "; change the text around "
                       "{table} in topic, or leave the table out with exclude_tables",
                       SL_SPAN(table), sl_buffer_text(&name));
    SL_TRY(claim(set, table, sl_buffer_text(&name), err));
    while (set->by_table_index.count <= table_index)
        *SL_PUSH(&set->by_table_index) = NULL;
    set->by_table_index.items[table_index] = intern(set, sl_buffer_text(&name));
    return SL_OK;
}

sl_status topic_set_find(topic_set *set, sl_bytes table, uint32_t table_index,
                         const pubsub_topic **topic, sl_error *err) {
    if (table_index >= set->by_table_index.count || set->by_table_index.items[table_index] == NULL)
        SL_TRY(learn(set, table, table_index, err));
    *topic = set->by_table_index.items[table_index];
    return SL_OK;
}

void topic_set_free(topic_set *set) {
    SL_FOR_EACH (topic, &set->all) {
        free((*topic)->name);
        free((*topic)->routing);
        free(*topic);
    }
    free(set->all.items);
    free(set->by_table_index.items);
    sl_map_free(&set->by_name);
    sl_map_free(&set->table_by_name);
    sl_string_list_free(&set->texts);
}
