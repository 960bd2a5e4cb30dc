#include "stream/script.h"

#include "base/json_value.h"

#include <ctype.h>
#include <stdlib.h>

/* After loading, each token has an array of answers, and each answer is an array of steps. A step
 * is an object with one of the record kinds, or "row", "values", "message" or "fault". */
struct sim_script {
    json_t *answers_by_token;
};

static const struct {
    const char *name, *time_member;
    sim_feed_step step;
} record_kinds[] = {
    {"data_change_record", "commit_timestamp", FEED_DATA},
    {"heartbeat_record", "timestamp", FEED_HEARTBEAT},
    {"child_partitions_record", "start_timestamp", FEED_CHILDREN},
    {"partition_start_record", "start_timestamp", FEED_EVENT},
    {"partition_event_record", "commit_timestamp", FEED_EVENT},
    {"partition_end_record", "end_timestamp", FEED_CHILDREN},
};

static bool decode_hex(sim_buffer *out, const char *hex) {
    for (; hex != NULL && isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]);
         hex += 2)
        buffer_append_char(out, (char)strtol((const char[]){hex[0], hex[1], '\0'}, NULL, 16));
    return hex != NULL && *hex == '\0';
}

static bool is_raw_step(json_t *step, const char *where) {
    const char *fault = json_string_value(json_object_get(step, "fault"));
    if (fault != NULL)
        return fault_parse(fault, where).action < FAULT_REORDER;
    sim_buffer bytes = {0};
    bool is_message = decode_hex(&bytes, json_string_value(json_object_get(step, "message")));
    buffer_free(&bytes);
    return is_message || json_object_get(step, "row") != NULL ||
           json_is_array(json_object_get(step, "values"));
}

/* Brings the shapes that the tail tool prints to one record for each step. */
static void add_steps(json_t *answer, json_t *given, const char *where) {
    json_t *wrapped = json_is_array(given) ? given : json_object_get(given, "change_record");
    if (json_is_array(wrapped)) {
        for (size_t i = 0; i < json_array_size(wrapped); i++)
            add_steps(answer, json_array_get(wrapped, i), where);
        return;
    }
    size_t size_before = json_array_size(answer);
    if (json_object_get(given, "commit_timestamp") != NULL)
        json_array_append_new(answer, json_pack("{s:O}", "data_change_record", given));
    else if (is_raw_step(given, where))
        json_array_append(answer, given);
    for (size_t kind = 0; kind < COUNT_OF(record_kinds); kind++) {
        const char *name = record_kinds[kind].name;
        json_t *records = json_object_get(given, name);
        if (json_is_object(records))
            json_array_append_new(answer, json_pack("{s:O}", name, records));
        for (size_t i = 0; i < json_array_size(records); i++)
            json_array_append_new(answer, json_pack("{s:O}", name, json_array_get(records, i)));
    }
    if (json_array_size(answer) == size_before)
        die(EXIT_USAGE, "%s: not a record, row, values, message or fault: %.200s", where,
            json_dumps(given, JSON_ENCODE_ANY));
}

static json_t *load_answers(json_t *given, const char *path, const char *token) {
    sim_buffer where = {0};
    buffer_printf(&where, "%s: partition \"%s\"%c", path, token, '\0');
    json_t *listed = json_object_get(given, "answers");
    if (!json_is_array(given) && json_array_size(listed) == 0)
        die(EXIT_USAGE, "%s: expected a list of steps, or {\"answers\": [lists]}", where.data);
    json_t *answers = json_array();
    for (size_t i = 0; i < (listed ? json_array_size(listed) : 1); i++) {
        json_t *answer = json_array();
        add_steps(answer, listed ? json_array_get(listed, i) : given, where.data);
        json_array_append_new(answers, answer);
    }
    buffer_free(&where);
    return answers;
}

static void load_time(const char *path, const char *name, const char *text, int64_t *option_us) {
    sim_timestamp time;
    if (text == NULL || *option_us != UNSET)
        return;
    if (!timestamp_parse(slice_of(text), &time) || time.us < 0)
        die(EXIT_USAGE, "%s: \"%s\" must be a time such as 2026-01-31T12:00:00Z", path, name);
    *option_us = time.us;
}

sim_script *script_load(sim_options *options) {
    const char *path = options->script;
    json_error_t error;
    json_t *root = json_load_file(path, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (root == NULL && error.line > 0)
        die(EXIT_USAGE, "%s:%d: %s", path, error.line, error.text);
    json_t *partitions = NULL;
    const char *now = NULL;
    const char *origin = NULL;
    const char *retention = NULL;
    if (root == NULL ||
        json_unpack_ex(root, &error, JSON_STRICT, "{s:o, s?s, s?s, s?s}", "partitions", &partitions,
                       "now", &now, "origin", &origin, "retention", &retention) != 0)
        die(EXIT_USAGE, "%s: %s", path, error.text);
    if (!json_is_object(partitions))
        die(EXIT_USAGE, "%s: \"partitions\" must be an object keyed by token", path);
    load_time(path, "now", now, &options->now_us);
    load_time(path, "origin", origin, &options->origin_us);
    if (retention != NULL && options->retention_us == UNSET &&
        !duration_parse(slice_of(retention), &options->retention_us))
        die(EXIT_USAGE, "%s: \"retention\" must be a duration such as 36h or 7d", path);

    sim_script *script = allocate(1, sizeof *script);
    script->answers_by_token = json_object();
    const char *token = NULL;
    json_t *given = NULL;
    json_object_foreach (partitions, token, given)
        json_object_set_new(script->answers_by_token, token, load_answers(given, path, token));
    json_decref(root);
    return script;
}

void script_free(sim_script *script) {
    if (script != NULL)
        json_decref(script->answers_by_token);
    free(script);
}

static void remove_children(json_t *tokens, json_t *answer) {
    for (size_t i = 0; i < json_array_size(answer); i++) {
        json_t *record = json_object_get(json_array_get(answer, i), "child_partitions_record");
        json_t *children = json_object_get(record, "child_partitions");
        for (size_t c = 0; c < json_array_size(children); c++)
            json_object_del(
                tokens, json_string_value(json_object_get(json_array_get(children, c), "token")));
        record = json_object_get(json_array_get(answer, i), "partition_start_record");
        children = json_object_get(record, "partition_tokens");
        for (size_t c = 0; c < json_array_size(children); c++)
            json_object_del(tokens, json_string_value(json_array_get(children, c)));
    }
}

/* The initial query's answer when the script has none: every partition that no other names. */
static json_t *announce_roots(const sim_script *script, const sim_rows *rows, sim_timestamp start) {
    json_t *roots = json_copy(script->answers_by_token);
    const char *token = NULL;
    json_t *answers = NULL;
    json_object_foreach (script->answers_by_token, token, answers) {
        for (size_t i = 0; i < json_array_size(answers); i++)
            remove_children(roots, json_array_get(answers, i));
    }
    bool by_token = is_mutable(rows->schema->options);
    json_t *children = json_array();
    json_object_foreach (roots, token, answers)
        json_array_append_new(children, by_token ? json_string(token)
                                                 : rows_child(rows, token, json_array()));
    json_decref(roots);
    return json_pack("[{s:{s:s, s:s, s:o}}]",
                     by_token ? "partition_start_record" : "child_partitions_record",
                     "start_timestamp", timestamp_text(start).text, "record_sequence", "00000001",
                     by_token ? "partition_tokens" : "child_partitions", children);
}

typedef struct script_feed {
    sim_feed feed;
    const sim_rows *rows;
    json_t *answer; /* The cursor is an index into it. */
    int64_t start_us, end_us;
    bool is_initial, has_announced;
    sim_buffer message;
} script_feed;

static sim_feed_step play_raw(script_feed *self, json_t *step, sim_buffer *values) {
    const char *fault = json_string_value(json_object_get(step, "fault"));
    if (fault != NULL) {
        self->feed.fault = fault_parse(fault, "script");
        return FEED_FAULT;
    }
    if (json_object_get(step, "row") != NULL) {
        value_write_json(values, RESULT_VALUES, json_object_get(step, "row"));
        return FEED_DATA;
    }
    self->message.size = 0;
    decode_hex(&self->message, json_string_value(json_object_get(step, "message")));
    json_t *given = json_object_get(step, "values");
    for (size_t i = 0; i < json_array_size(given); i++)
        value_write_json(&self->message, RESULT_VALUES, json_array_get(given, i));
    results_write_flags(&self->message, json_is_true(json_object_get(step, "chunked_value")),
                        slice_of(json_string_value(json_object_get(step, "resume_token"))));
    self->feed.message = buffer_slice(&self->message);
    return FEED_MESSAGE;
}

/* A record outside the query's bounds is passed over. One whose time is malformed is not. */
static bool admit(script_feed *self, const json_t *record, size_t kind) {
    const char *text = json_string_value(json_object_get(record, record_kinds[kind].time_member));
    sim_timestamp time;
    if (self->is_initial || !timestamp_parse(slice_of(text), &time))
        return true;
    bool is_early = time.us < self->start_us && record_kinds[kind].step != FEED_CHILDREN;
    if (is_early || time.us > self->end_us)
        return false;
    self->feed.position_us = time.us;
    return true;
}

static sim_feed_step next(sim_feed *feed, sim_buffer *values) {
    script_feed *self = (script_feed *)feed;
    while (feed->cursor < json_array_size(self->answer)) {
        json_t *step = json_array_get(self->answer, feed->cursor++);
        size_t kind = 0;
        while (kind < COUNT_OF(record_kinds) && !json_object_get(step, record_kinds[kind].name))
            kind++;
        if (kind == COUNT_OF(record_kinds))
            return play_raw(self, step, values);
        if (admit(self, json_object_get(step, record_kinds[kind].name), kind)) {
            rows_write_json(values, self->rows, step);
            self->has_announced |= record_kinds[kind].step == FEED_CHILDREN;
            return record_kinds[kind].step;
        }
    }
    if (self->is_initial || self->has_announced)
        return FEED_END;
    if (feed->position_us < clock_now())
        feed->position_us = clock_now();
    return FEED_CAUGHT_UP;
}

static void destroy(sim_feed *feed) {
    script_feed *self = (script_feed *)feed;
    json_decref(self->answer);
    buffer_free(&self->message);
    free(self);
}

sim_feed *script_feed_open(const sim_script *script, const sim_rows *rows,
                           const sim_arguments *arguments, size_t attempt, sim_status *status) {
    sim_slice token = arguments->token;
    bool is_initial = token.data == NULL;
    json_t *answers =
        json_object_getn(script->answers_by_token, is_initial ? "" : token.data, token.size);
    if (!is_initial && (answers == NULL || token.size == 0)) {
        feed_reject_token(status, token);
        return NULL;
    }
    size_t count = json_array_size(answers);
    script_feed *self = allocate(1, sizeof *self);
    *self = (script_feed){
        .feed = {.next = next,
                 .destroy = destroy,
                 .position_us = arguments->start.us,
                 .partition = -1},
        .rows = rows,
        .answer =
            answers ? json_incref(json_array_get(answers, (attempt < count ? attempt : count) - 1))
                    : announce_roots(script, rows, arguments->start),
        .start_us = timestamp_ceiling(arguments->start),
        .end_us = arguments->end.us,
        .is_initial = is_initial,
    };
    return &self->feed;
}
