#include "event_topics.h"

#include <inttypes.h>

#include "base/text/topic_pattern.h"

enum { LISTING_LIFE_MS = 5000 };
/* topic_routes can send any number of routes to one topic. */
enum { MAX_KNOWN = 10000 };

static void forget_known(event_topics *topics) {
    sl_map_free(&topics->known);
    sl_string_list_free(&topics->known_keys);
}

static void forget_existing(event_topics *topics) {
    sl_map_free(&topics->existing);
    sl_string_list_free(&topics->existing_texts);
    topics->used_count = 0;
}

void event_topics_free(event_topics *topics) {
    forget_known(topics);
    forget_existing(topics);
    sl_buffer_free(&topics->name);
}

/* Valid until the next call. A longer route fits no topic, so it is not copied whole. */
static sl_bytes key_of(event_topics *topics, const kafka_context *context, const sl_record *event) {
    topics->name.size = 0;
    sl_bytes route = {event->route.data, SL_MIN(event->route.size, (size_t)TOPIC_MAX_BYTES + 1)};
    names_add_for_event(&topics->name, context, event->table, route);
    return sl_buffer_bytes(&topics->name);
}

const char *event_topics_find(event_topics *topics, const kafka_context *context,
                              const sl_record *event) {
    return sl_map_get(&topics->known, key_of(topics, context, event));
}

static void remember(event_topics *topics, sl_bytes key, const char *topic) {
    if (topics->known.count == MAX_KNOWN)
        forget_known(topics);
    if (sl_map_get(&topics->known, key) != NULL)
        return;
    char *copy = *SL_PUSH(&topics->known_keys) = sl_bytes_dup(key);
    sl_map_add(&topics->known, sl_text(copy), (void *)topic);
}

static void add_existing(event_topics *topics, const char *name) {
    char *compared = *SL_PUSH(&topics->existing_texts) = names_compared(name);
    char *copy = *SL_PUSH(&topics->existing_texts) = sl_strdup(name);
    if (sl_map_get(&topics->existing, sl_text(compared)) == NULL)
        sl_map_add(&topics->existing, sl_text(compared), copy);
}

/* The existing topic that Kafka takes for the same, or NULL. */
static const char *find_existing(const event_topics *topics, const char *name) {
    SL_AUTO_FREE char *compared = names_compared(name);
    return sl_map_get(&topics->existing, sl_text(compared));
}

bool event_topics_exists(const event_topics *topics, const char *name) {
    return sl_same_text(find_existing(topics, name), name);
}

void event_topics_set_existing(event_topics *topics, const kafka_config *config, topic_list *list,
                               const sl_string_list *names, int64_t now_ms) {
    forget_existing(topics);
    topics->stale_ms = now_ms + LISTING_LIFE_MS;
    SL_FOR_EACH (name, names)
        add_existing(topics, *name);
    SL_FOR_EACH (slot, &list->all) {
        listed_topic *topic = *slot;
        /* The broker that answered may not have heard of a new one yet. */
        if (topic->is_used)
            add_existing(topics, topic->name);
        else
            topic_list_note(list, topic, event_topics_exists(topics, topic->name), now_ms,
                            config->timeout_ms);
        topics->used_count +=
            topic->standing == TOPIC_LISTED && event_topics_exists(topics, topic->name);
    }
}

/* Other sinks on the same brokers are likely to use the default names. */
static const char *owner_of(const kafka_context *context, const char *topic) {
    return names_is_internal(topic)                         ? "an internal"
           : names_collide(topic, DEFAULT_CHECKPOINT_TOPIC) ? "the checkpoint"
           : names_collide(topic, DEFAULT_SCHEMA_TOPIC)     ? "the schema"
                                                            : names_owner(context, topic);
}

/* `rule` is the last of topic_routes that applied, or NULL. */
static sl_status check_allowed(const kafka_context *context, const char *topic, const char *rule,
                               sl_error *err) {
    sl_strings allowed = context->config->allowed_topics;
    if (allowed.count > 0 && !sl_topic_is_among(allowed, topic))
        return sl_fail(err, SL_FATAL,
                       "its route would send it to %s, which allowed_topics does not list. Add it "
                       "there if it is for events",
                       topic);
    SL_AUTO_FREE char *replacement = rule != NULL ? sl_topic_pattern_of_rewrite(rule) : NULL;
    if (allowed.count == 0 && sl_topic_pattern_is_open(rule != NULL ? replacement : context->topic))
        return sl_fail(err, SL_FATAL,
                       "its route would send it to %s, a name with no fixed start or end, so a "
                       "route could name any topic. List the events' topics in allowed_topics",
                       topic);
    return SL_OK;
}

sl_status event_topics_name(const kafka_context *context, const sl_record *event, char **topic,
                            sl_error *err) {
    /* Such a route is not shown, since it may be any text. The letter or the row has it. */
    if (!names_is_route(event->route) || event->route.size > TOPIC_MAX_BYTES)
        return sl_fail(err, SL_FATAL,
                       "its route cannot be part of a topic's name, which is 1 to %d ASCII "
                       "letters, digits, dots, dashes and underscores. Have the application write "
                       "such routes. Or name another column in outbox.route, and send the event's "
                       "commit time with `spanline replay`, since a dead letter keeps its route",
                       TOPIC_MAX_BYTES);
    sl_buffer name = {0};
    names_add_for_event(&name, context, event->table, event->route);
    *topic = sl_buffer_text(&name);
    const char *rule = NULL;
    SL_TRY(names_rewrite(context->config, topic, &rule, err));
    if (!names_is_topic(*topic))
        return sl_fail(err, SL_FATAL,
                       "its route would make the topic \"%.300s\", and a topic's name is 1 to %d "
                       "letters, digits, dots, dashes and underscores. Rename it with topic_routes",
                       *topic, TOPIC_MAX_BYTES);
    const char *owner = owner_of(context, *topic);
    if (owner != NULL)
        return sl_fail(err, SL_FATAL,
                       "its route would send it to %s, which Kafka takes for %s topic. Give topic "
                       "a prefix that only events have, or rename this one with topic_routes",
                       *topic, owner);
    return check_allowed(context, *topic, rule, err);
}

static sl_status make_room(event_topics *topics, const kafka_config *config, const topic_list *list,
                           const char *name, sl_error *err) {
    const char *existing = find_existing(topics, name);
    if (existing != NULL && strcmp(existing, name) != 0)
        return sl_fail(err, SL_FATAL,
                       "its route would make the topic %s, and Kafka cannot have that beside %s, "
                       "as it takes . and _ for the same. Rename it with topic_routes",
                       name, existing);
    const listed_topic *listed = topic_list_find(list, name);
    if (existing != NULL && listed != NULL && listed->standing == TOPIC_LISTED)
        return SL_OK;
    if (existing == NULL && !config->create_topics)
        return sl_fail(err, SL_FATAL,
                       "its topic %s does not exist. Create it, or set create_topics = true", name);
    if (topics->used_count >= (size_t)config->max_routes)
        return sl_fail(err, SL_FATAL,
                       "its route would add the topic %s, and max_routes allows only %" PRId64
                       ". Raise max_routes, or delete a topic that no route needs and restart the "
                       "connector",
                       name, config->max_routes);
    add_existing(topics, name);
    topics->used_count++;
    return SL_OK;
}

sl_status event_topics_admit(event_topics *topics, const kafka_context *context, topic_list *list,
                             const sl_record *event, const char *name, const char **topic,
                             sl_error *err) {
    SL_TRY(make_room(topics, context->config, list, name, err));
    *topic = topic_list_use(list, name);
    remember(topics, key_of(topics, context, event), *topic);
    return SL_OK;
}
