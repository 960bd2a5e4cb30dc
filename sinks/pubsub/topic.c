#include "topic.h"

#include <fnmatch.h>

#include "base/text/percent.h"
#include "base/text/topic_pattern.h"
#include "base/text/utf8.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
/* A route has no %, which in a URL could spell a slash, or another route. */
#define ROUTE_CHARACTERS LETTERS DIGITS "-_.~+"
#define ID_CHARACTERS ROUTE_CHARACTERS "%"
/* Project ids under a domain have dots and a colon. */
#define PROJECT_CHARACTERS LETTERS DIGITS "-_.:"
#define TABLE "{table}"
#define ROUTE "{route}"
#define DEFAULT_EVENT_ID "outbox.event." ROUTE

#define ID_RULE                                                                                    \
    "a topic id has 3 to 255 letters, digits and -_.~+%%, and starts with a letter but not with "  \
    "\"goog\""

enum { MAX_PROJECT_BYTES = 128, MAX_ROUTE_SHOWN_BYTES = 300 };

static bool is_one_of(char c, const char *characters) {
    return c != '\0' && strchr(characters, c) != NULL;
}

static bool consists_of(sl_bytes text, const char *characters) {
    for (size_t i = 0; i < text.size; i++)
        if (!is_one_of(text.data[i], characters))
            return false;
    return text.size > 0;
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

static const char *id_of(const char *name) {
    return strrchr(name, '/') + 1;
}

/* Fills an empty buffer with the topic's name. False if it is not a valid one. */
static bool expand(const char *pattern, sl_bytes table, sl_bytes route, sl_buffer *name) {
    sl_bytes project, id;
    SL_ASSERT(split(pattern, &project, &id));
    sl_buffer_add(name, SL_LITERAL("projects/"));
    sl_buffer_add(name, project);
    sl_buffer_add(name, SL_LITERAL("/topics/"));
    size_t id_at = name->size;
    while (id.size > 0) {
        if (id.data[0] == '{' && pass(&id, TABLE)) {
            add_table(name, table);
        } else if (id.data[0] == '{' && pass(&id, ROUTE)) {
            sl_buffer_add(name, route);
        } else {
            sl_buffer_add_char(name, id.data[0]);
            id = sl_bytes_after(id, 1);
        }
    }
    return is_valid_id(sl_buffer_text(name) + id_at);
}

/* Options --------------------------------------------------------------------------------------*/

bool topic_pattern_has_table(const char *pattern) {
    return strstr(pattern, TABLE) != NULL;
}

bool topic_pattern_has_route(const char *pattern) {
    return strstr(pattern, ROUTE) != NULL;
}

char *topic_pattern_of(const pubsub_config *config) {
    return config->topic != NULL
               ? sl_strdup(config->topic)
               : sl_format("projects/%s/topics/" DEFAULT_EVENT_ID, config->project);
}

static sl_status validate_pattern(const char *option, const char *pattern, const char *hint,
                                  sl_error *err) {
    sl_bytes project, id;
    if (!split(pattern, &project, &id))
        return sl_fail(err, SL_FATAL,
                       "%s: write it as projects/PROJECT/topics/TOPIC or /topics/PROJECT/TOPIC",
                       option);
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    if (!expand(pattern, SL_LITERAL("Any"), SL_LITERAL("any"), &name))
        return sl_fail(err, SL_FATAL, "%s: " ID_RULE "%s", option, hint);
    return SL_OK;
}

static sl_status validate_topic(const pubsub_config *config, bool has_events, sl_error *err) {
    if (config->project != NULL && (config->topic != NULL || !has_events))
        return sl_fail(err, SL_FATAL,
                       "project: applies only to the default topic of the format outbox; remove "
                       "it, and name the project in topic");
    if (config->project != NULL)
        return consists_of(sl_text(config->project), PROJECT_CHARACTERS) &&
                       strlen(config->project) <= MAX_PROJECT_BYTES
                   ? SL_OK
                   : sl_fail(err, SL_FATAL, "project: write a project's id, with no slash");
    if (config->topic == NULL)
        return sl_fail(err, SL_FATAL, "topic: missing; set it to projects/PROJECT/topics/TOPIC%s",
                       has_events ? ", or set project to use its topics " DEFAULT_EVENT_ID : "");
    if (topic_pattern_has_route(config->topic) && !has_events)
        return sl_fail(err, SL_FATAL,
                       "topic: only events have a " ROUTE
                       "; remove it, or set format = \"outbox\"");
    SL_TRY(validate_pattern("topic", config->topic,
                            has_events ? "; " TABLE " and " ROUTE " are the only placeholders"
                                       : "; " TABLE " is the only placeholder",
                            err));
    if (sl_topic_pattern_is_open(id_of(config->topic)) && config->allowed_topics.count == 0)
        return sl_fail(err, SL_FATAL,
                       "allowed_topics: missing. A route could name any topic of the project, so "
                       "list the ids of those that are for events, or give topic's id a prefix");
    return SL_OK;
}

/* Whether some table or route would make the pattern that topic. */
static bool can_reach(const char *pattern, const char *topic) {
    sl_bytes project, id, other_project, other_id;
    SL_ASSERT(split(pattern, &project, &id) && split(topic, &other_project, &other_id));
    /* A project has a number as well as an id. */
    if (!sl_bytes_equal(project, other_project) &&
        consists_of(project, DIGITS) == consists_of(other_project, DIGITS))
        return false;
    SL_AUTO_FREE char *glob = sl_topic_pattern_glob(id.data);
    return fnmatch(glob, other_id.data, 0) == 0;
}

static bool is_allowed(sl_strings allowed_ids, const char *name) {
    return allowed_ids.count == 0 || sl_topic_is_among(allowed_ids, id_of(name));
}

sl_status topic_options_validate(const pubsub_config *config, uint64_t flags, sl_error *err) {
    SL_TRY(validate_topic(config, flags & SL_SETUP_EVENTS, err));
    const char *watermarks = config->watermark_topic;
    if (watermarks == NULL)
        return SL_OK;
    if (flags & SL_SETUP_NO_WATERMARK)
        return sl_fail(
            err, SL_FATAL,
            "watermark_topic: this source has no watermark; remove it, or read a change stream");
    if (strchr(watermarks, '{') != NULL)
        return sl_fail(err, SL_FATAL, "watermark_topic: name one topic, with no placeholder");
    SL_TRY(validate_pattern("watermark_topic", watermarks, "", err));
    SL_AUTO_FREE char *pattern = topic_pattern_of(config);
    if (can_reach(pattern, watermarks) &&
        (!topic_pattern_has_route(pattern) || is_allowed(config->allowed_topics, watermarks)))
        return sl_fail(err, SL_FATAL,
                       "watermark_topic: records could go there too, as their topic is %s. Choose "
                       "another, or give topic a prefix that this one lacks",
                       pattern);
    return SL_OK;
}

/* Sets of topics -------------------------------------------------------------------------------*/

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
    /* An idle line of the queue may still point to a released one, so that is used again. */
    if (set->released.count > 0) {
        topic = set->released.items[--set->released.count];
    } else {
        topic = *SL_PUSH(&set->all) = sl_alloc(sizeof *topic);
        topic->index = (uint32_t)set->all.count - 1;
    }
    topic->name = sl_strdup(name);
    topic->routing = topic_routing("topic", name);
    sl_map_add(&set->by_name, sl_text(topic->name), topic);
    return topic;
}

static sl_status claim(topic_set *set, sl_bytes table, const char *name, sl_error *err) {
    if (!topic_pattern_has_table(set->pattern))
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
    if (topic_pattern_has_route(set->pattern))
        return SL_OK;
    for (size_t i = 0; i < tables.count; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer name = {0};
        sl_bytes table = sl_text(tables.items[i]);
        /* An invalid id does no harm until the table has a record. */
        if (expand(set->pattern, table, (sl_bytes){0}, &name))
            SL_TRY(claim(set, table, sl_buffer_text(&name), err));
    }
    return SL_OK;
}

static sl_status learn(topic_set *set, sl_bytes table, uint32_t table_index, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    if (!expand(set->pattern, table, (sl_bytes){0}, &name))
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

/* Leaves the name of the route's topic in the scratch buffer. */
static sl_status admit_route(topic_set *set, sl_bytes table, sl_bytes route, sl_error *objection) {
    if (route.size > PUBSUB_MAX_TOPIC_ID_BYTES || !consists_of(route, ROUTE_CHARACTERS))
        return sl_fail(objection, SL_FATAL,
                       "it cannot be part of a topic's name; write routes of 1 to 255 letters, "
                       "digits and -_.~+");
    set->scratch.size = 0;
    if (!expand(set->pattern, table, route, &set->scratch))
        return sl_fail(objection, SL_FATAL,
                       "it would lead to %s, but " ID_RULE "; change the text around " ROUTE
                       " in topic",
                       set->scratch.data);
    const pubsub_topic *known = sl_map_get(&set->by_name, sl_buffer_bytes(&set->scratch));
    if ((known == NULL || known->has_watermarks) &&
        !is_allowed(set->allowed_ids, set->scratch.data))
        return sl_fail(objection, SL_FATAL,
                       "it would lead to %s, whose id allowed_topics does not list; add it there "
                       "if it is for events",
                       set->scratch.data);
    if (known != NULL && !sl_bytes_equal(sl_text(known->route), route))
        return sl_fail(
            objection, SL_FATAL,
            "it would lead to %s, as route \"%s\" of another table does; in topic, separate " TABLE
            " from " ROUTE " with a character that no table's name has",
            known->name, known->route);
    if (known == NULL && set->route_count == set->max_routes)
        return sl_fail(
            objection, SL_FATAL,
            "it would lead to one more topic than the %zu that max_routes allows; raise that",
            set->max_routes);
    return SL_OK;
}

sl_status topic_set_route(topic_set *set, sl_bytes table, sl_bytes route,
                          const pubsub_topic **topic, sl_error *objection, sl_error *err) {
    *topic = NULL;
    if (admit_route(set, table, route, objection) != SL_OK) {
        SL_AUTO(sl_buffer_free) sl_buffer shown = {0};
        sl_utf8_add_printable(&shown,
                              (sl_bytes){route.data, SL_MIN(route.size, MAX_ROUTE_SHOWN_BYTES)});
        sl_wrap(objection, "route \"%s\"", sl_buffer_text(&shown));
        return SL_OK;
    }
    pubsub_topic *found = intern(set, set->scratch.data);
    if (found->route == NULL) {
        found->route = sl_bytes_dup(route);
        set->route_count++;
        set->may_have_missing = true;
    }
    found->is_missing = false;
    *topic = found;
    if (!topic_pattern_has_table(set->pattern))
        return SL_OK;
    /* One claim stands for all of a table's routes, of which there is no end. */
    set->scratch.size = 0;
    expand(set->pattern, table, SL_LITERAL(ROUTE), &set->scratch);
    return claim(set, table, set->scratch.data, err);
}

void topic_set_note_missing(topic_set *set, const pubsub_topic *topic) {
    set->all.items[topic->index]->is_missing = set->may_have_missing = true;
}

static void clear_topic(pubsub_topic *topic) {
    free(topic->name);
    free(topic->routing);
    free(topic->route);
    *topic = (pubsub_topic){.index = topic->index};
}

void topic_set_release_missing(topic_set *set) {
    set->may_have_missing = false;
    SL_FOR_EACH (topic, &set->all) {
        if (!(*topic)->is_missing)
            continue;
        sl_map_remove(&set->by_name, sl_text((*topic)->name));
        clear_topic(*topic);
        *SL_PUSH(&set->released) = *topic;
        set->route_count--;
    }
}

const pubsub_topic *topic_set_add_watermarks(topic_set *set, const char *option) {
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    SL_ASSERT(expand(option, (sl_bytes){0}, (sl_bytes){0}, &name));
    pubsub_topic *topic = intern(set, name.data);
    topic->has_watermarks = true;
    return topic;
}

void topic_set_free(topic_set *set) {
    SL_FOR_EACH (topic, &set->all) {
        clear_topic(*topic);
        free(*topic);
    }
    free(set->all.items);
    free(set->by_table_index.items);
    free(set->released.items);
    sl_map_free(&set->by_name);
    sl_map_free(&set->table_by_name);
    sl_string_list_free(&set->texts);
    sl_buffer_free(&set->scratch);
}
