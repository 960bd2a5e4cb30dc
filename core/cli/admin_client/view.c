#include "cli/admin_client/view.h"

#include <stdio.h>

#include "admin/activity.h"
#include "base/text/quantity.h"
#include "base/text/timestamp.h"
#include "cli/admin_client/client.h"

enum { INDENT = 2, LABEL_COLUMNS = 16, PROBLEMS_ON_TOP = 3, MOST_TABLES_SHOWN = 20 };

/* Figures -------------------------------------------------------------------------------------- */

/* Returned by value so that it can stand in an argument list. */
typedef struct figure {
    char text[40];
} figure;

static const figure unknown = {"-"};

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* With three digits or so. `units` ends with NULL. */
static figure scaled(const json_t *object, const char *key, double step, const char *const *units) {
    if (!json_is_number(json_object_get(object, key)))
        return unknown;
    double value = number_of(object, key);
    for (; value >= 999.5 && units[1] != NULL; units++)
        value /= step;
    figure out;
    snprintf(out.text, sizeof out.text, "%.3g%s", value < 0.01 ? 0 : value, *units);
    return out;
}

static figure count_of(const json_t *object, const char *key) {
    return scaled(object, key, 1000, (const char *const[]){"", "k", "M", "G", "T", NULL});
}

static figure size_of(const json_t *object, const char *key) {
    return scaled(object, key, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

static figure duration_of(const json_t *object, const char *key) {
    static const double most_seconds = 1e12;
    if (!json_is_number(json_object_get(object, key)))
        return unknown;
    double seconds = SL_MIN(SL_MAX(number_of(object, key), 0), most_seconds);
    figure out;
    snprintf(out.text, sizeof out.text, "%s", sl_duration_format((int64_t)(seconds * 1000)).text);
    return out;
}

/* To the second. */
static figure time_of(const json_t *object, const char *key) {
    sl_timestamp time;
    if (!sl_timestamp_parse(sl_text(sl_member_text(object, key)), &time))
        return unknown;
    figure out;
    snprintf(out.text, sizeof out.text, "%s", sl_timestamp_format(time, 0).text);
    return out;
}

static const char *text_of(const json_t *object, const char *key) {
    const char *text = sl_member_text(object, key);
    return *text != '\0' ? text : unknown.text;
}

/* Snapshots and backfills ---------------------------------------------------------------------- */

/* Of a backfill or one of its tables. */
static sl_tone backfill_tone(const json_t *object) {
    bool is_short = sl_member_is(object, "state", "cancelled") ||
                    sl_member_is(object, "state", "dropped") ||
                    number_of(json_object_get(object, "tables"), "dropped") > 0;
    return is_short ? SL_WARNING : SL_PLAIN;
}

/* Gives how many it has left out. Those that are done come last, so they are left out first. */
static size_t add_table_rows(sl_text_table *rows, const json_t *sink) {
    static const char *const states[] = {"dropped", "cancelled", "running", "done"};
    const json_t *tables = json_object_get(sink, "tables");
    size_t shown = 0;
    for (size_t state = 0; state < SL_COUNT(states); state++) {
        for (size_t i = 0; i < json_array_size(tables) && shown < MOST_TABLES_SHOWN; i++) {
            const json_t *table = json_array_get(tables, i);
            if (!sl_member_is(table, "state", states[state]))
                continue;
            SL_AUTO_FREE char *sent = sl_format("%.0f", number_of(table, "rows"));
            sl_text_table_add(rows, SL_PLAIN, text_of(sink, "name"));
            sl_text_table_add(rows, SL_PLAIN, text_of(table, "name"));
            sl_text_table_add(rows, backfill_tone(table), states[state]);
            sl_text_table_add(rows, SL_PLAIN, sent);
            shown++;
        }
    }
    return json_array_size(tables) - shown;
}

static void add_backfilled_tables(sl_printout *out, const json_t *sinks) {
    SL_AUTO(sl_text_table_free)
    sl_text_table rows = {
        .columns = {{"SINK", false}, {"TABLE", false}, {"STATE", false}, {"ROWS SENT", true}}};
    size_t left_out = 0;
    for (size_t i = 0; i < json_array_size(sinks); i++)
        left_out += add_table_rows(&rows, json_array_get(sinks, i));
    sl_printout_add_table(out, INDENT, &rows);
    if (left_out == 0)
        return;
    sl_printout_add(out, SL_FAINT, "%*sand %zu more, which --json lists", INDENT, "", left_out);
    sl_printout_end_line(out);
}

static void add_names(sl_printout *out, const char *noun, const json_t *names) {
    size_t count = json_array_size(names);
    sl_printout_add(out, SL_PLAIN, "%s%s", noun, count > 1 ? "s" : "");
    for (size_t i = 0; i < SL_MIN(count, MOST_TABLES_SHOWN); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        sl_printout_add(out, SL_PLAIN, "%s %s", i > 0 ? "," : "", name != NULL ? name : "");
    }
    if (count > MOST_TABLES_SHOWN)
        sl_printout_add(out, SL_PLAIN, " and %zu more", count - MOST_TABLES_SHOWN);
}

void sl_view_backfill_request(sl_printout *out, const char *connector, const json_t *request) {
    const json_t *tables = json_object_get(request, "tables");
    sl_printout_add(out, SL_STRONG, "%s", connector);
    if (json_is_true(json_object_get(request, "cancel"))) {
        sl_printout_add_paragraph(out, SL_PLAIN, " will send no more of its backfill.");
        return;
    }
    sl_printout_add(out, SL_PLAIN, " will send the rows of ");
    add_names(out, json_is_array(tables) ? "table" : "every table", tables);
    add_names(out, " to sink", json_object_get(request, "sinks"));
    sl_printout_add_paragraph(out, SL_PLAIN, ".");
}

void sl_view_backfill_result(sl_printout *out, const json_t *sinks) {
    add_backfilled_tables(out, sinks);
    for (size_t i = 0; i < json_array_size(sinks); i++) {
        const json_t *sink = json_array_get(sinks, i);
        if (*sl_member_text(sink, "consistent_at") == '\0')
            continue;
        sl_printout_add(out, SL_PLAIN, "The rows in sink %s are consistent from %s on.",
                        text_of(sink, "name"), text_of(sink, "consistent_at"));
        sl_printout_end_line(out);
    }
}

/* A line for each connector whose latest is under way, or did not send every table. */
static void add_unfinished_backfills(sl_printout *out, const json_t *connectors) {
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i),
                     *backfill = json_object_get(connector, "backfill");
        if (!json_is_object(backfill) ||
            (sl_member_is(backfill, "state", "done") && backfill_tone(backfill) == SL_PLAIN))
            continue;
        sl_printout_add(out, SL_STRONG, "%s: ", sl_member_text(connector, "name"));
        sl_printout_add_paragraph(out, backfill_tone(backfill), text_of(backfill, "text"));
    }
}

/* Connectors ----------------------------------------------------------------------------------- */

/* Of a connector or a concern. */
static sl_tone severity_tone(const json_t *object) {
    if (sl_member_is(object, "severity", "critical"))
        return SL_BAD;
    return sl_member_is(object, "severity", "warning") ? SL_WARNING : SL_PLAIN;
}

static sl_tone activity_tone(sl_activity activity) {
    static const sl_tone tones[SL_ACTIVITY_COUNT] = {
        [SL_ACTIVITY_FLOWING] = SL_GOOD,  [SL_ACTIVITY_IDLE] = SL_GOOD,
        [SL_ACTIVITY_COMPLETE] = SL_GOOD, [SL_ACTIVITY_RETRYING] = SL_WARNING,
        [SL_ACTIVITY_STUCK] = SL_BAD,     [SL_ACTIVITY_FAILED] = SL_BAD,
        [SL_ACTIVITY_UNASSIGNED] = SL_BAD};
    return tones[activity];
}

/* Of a connector or a task. */
static sl_activity activity_of(const json_t *object) {
    return sl_activity_named(sl_member_text(object, "activity"));
}

/* Of a connector or a task. A concern outweighs a calm activity. */
static sl_tone tone_of(const json_t *object) {
    return SL_MAX(activity_tone(activity_of(object)), severity_tone(object));
}

static sl_tone concern_tone(const json_t *connector, const char *kind) {
    const json_t *concerns = json_object_get(connector, "concerns");
    for (size_t i = 0; i < json_array_size(concerns); i++)
        if (sl_member_is(json_array_get(concerns, i), "kind", kind))
            return severity_tone(json_array_get(concerns, i));
    return SL_PLAIN;
}

/* The healthy all rank alike, so that rows keep their places as changes come and go. */
static unsigned rank_of(const json_t *connector) {
    sl_activity activity = activity_of(connector);
    return severity_tone(connector) * SL_ACTIVITY_COUNT +
           (activity_tone(activity) >= SL_WARNING ? sl_activity_urgency(activity) : 0);
}

/* Owns: the caller. */
static json_t *worst_first(const json_t *status) {
    const json_t *connectors = json_object_get(status, "connectors");
    json_t *sorted = json_array();
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        json_t *connector = json_array_get(connectors, i);
        size_t place = i;
        while (place > 0 && rank_of(connector) > rank_of(json_array_get(sorted, place - 1)))
            place--;
        json_array_insert(sorted, place, connector);
    }
    return sorted;
}

/* A watermark always waits for something, which is worth a mention only if it does not move. */
static const json_t *blocker_of(const json_t *connector) {
    const json_t *holder = json_object_get(connector, "held_by");
    bool is_held = sl_member_is(connector, "activity", "stuck") ||
                   sl_member_is(connector, "activity", "stopping");
    return is_held && json_is_object(holder) ? holder : NULL;
}

static void add_list_row(sl_text_table *table, const json_t *connector) {
    sl_text_table_add(table, SL_STRONG, sl_member_text(connector, "name"));
    sl_text_table_add(table, tone_of(connector), text_of(connector, "activity"));
    sl_text_table_add(table, SL_PLAIN, count_of(connector, "changes_per_second").text);
    sl_text_table_add(table, concern_tone(connector, "lag"),
                      duration_of(connector, "lag_seconds").text);
    sl_text_table_add(table, concern_tone(connector, "retention"),
                      duration_of(connector, "retention_left_seconds").text);
    sl_text_table_add(table, SL_PLAIN,
                      count_of(json_object_get(connector, "partitions"), "reading").text);

    const json_t *blocker = blocker_of(connector);
    if (sl_member_is(blocker, "kind", "sink")) {
        SL_AUTO_FREE char *sink = sl_format("sink %s", sl_member_text(blocker, "name"));
        sl_text_table_add(table, SL_BAD, sink);
    } else {
        sl_text_table_add(table, blocker != NULL ? SL_BAD : SL_PLAIN, text_of(blocker, "kind"));
    }
}

static void add_list(sl_printout *out, const json_t *connectors) {
    SL_AUTO(sl_text_table_free)
    sl_text_table table = {.columns = {{"CONNECTOR", false},
                                       {"ACTIVITY", false},
                                       {"CHANGES/S", true},
                                       {"LAG", true},
                                       {"RETENTION", true},
                                       {"PARTITIONS", true},
                                       {"HELD BY", false}}};
    for (size_t i = 0; i < json_array_size(connectors); i++)
        add_list_row(&table, json_array_get(connectors, i));
    sl_printout_add_table(out, 0, &table);
    if (table.cells.count == 0)
        sl_printout_add_paragraph(out, SL_PLAIN,
                                  "No connectors. `spanline connectors apply FILE` makes one.");
    add_unfinished_backfills(out, connectors);
}

static void add_sinks(sl_printout *out, const json_t *connector) {
    SL_AUTO(sl_text_table_free)
    sl_text_table table = {.columns = {{"SINK", false},
                                       {"TYPE", false},
                                       {"DELIVERY", false},
                                       {"LAG", true},
                                       {"RECORDS", true},
                                       {"BYTES", true},
                                       {"DEAD LETTERS", true}}};
    const json_t *sinks = json_object_get(connector, "sinks"), *blocker = blocker_of(connector);
    for (size_t i = 0; i < json_array_size(sinks); i++) {
        const json_t *sink = json_array_get(sinks, i);
        const char *name = sl_member_text(sink, "name");
        bool blocks = sl_member_is(blocker, "kind", "sink") && sl_member_is(blocker, "name", name);
        sl_text_table_add(&table, blocks ? SL_BAD : SL_PLAIN, name);
        sl_text_table_add(&table, SL_PLAIN, text_of(sink, "type"));
        sl_text_table_add(&table, SL_PLAIN, text_of(sink, "delivery"));
        sl_text_table_add(&table, SL_PLAIN, duration_of(sink, "lag_seconds").text);
        sl_text_table_add(&table, SL_PLAIN, count_of(sink, "records").text);
        sl_text_table_add(&table, SL_PLAIN, size_of(sink, "bytes").text);
        sl_text_table_add(&table, number_of(sink, "dead_letters") > 0 ? SL_WARNING : SL_PLAIN,
                          count_of(sink, "dead_letters").text);
    }
    sl_printout_add_table(out, INDENT, &table);
}

/* A single task is not listed, since the connector's own figures are the same. */
static void add_tasks(sl_printout *out, const json_t *connector) {
    SL_AUTO(sl_text_table_free)
    sl_text_table table = {.columns = {{"TASK", true}, {"ACTIVITY", false}, {"WORKER", false}}};
    const json_t *tasks = json_object_get(connector, "tasks");
    for (size_t i = 0; json_array_size(tasks) > 1 && i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        SL_AUTO_FREE char *number = sl_format("%zu", i);
        sl_text_table_add(&table, SL_PLAIN, number);
        sl_text_table_add(&table, tone_of(task), text_of(task, "activity"));
        sl_text_table_add(&table, SL_PLAIN, text_of(task, "worker_id"));
    }
    sl_printout_add_table(out, INDENT, &table);
}

static void add_slowest_partitions(sl_printout *out, const json_t *connector) {
    SL_AUTO(sl_text_table_free)
    sl_text_table table = {
        .columns = {
            {"SLOWEST PARTITION", false}, {"STATE", false}, {"LAG", true}, {"POSITION", false}}};
    const json_t *partitions = json_object_get(connector, "slowest_partitions");
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        const json_t *partition = json_array_get(partitions, i);
        sl_text_table_add(&table, SL_PLAIN, text_of(partition, "short_token"));
        sl_text_table_add(&table, SL_PLAIN, text_of(partition, "state"));
        sl_text_table_add(&table, SL_PLAIN, duration_of(partition, "lag_seconds").text);
        sl_text_table_add(&table, SL_PLAIN, time_of(partition, "position").text);
    }
    sl_printout_add_table(out, INDENT, &table);
}

static void add_indented(sl_printout *out, sl_tone tone, const char *text) {
    if (*text == '\0')
        return;
    sl_printout_add(out, SL_PLAIN, "%*s", INDENT, "");
    sl_printout_add_paragraph(out, tone, text);
}

static void add_heading(sl_printout *out, const json_t *connector) {
    sl_printout_add(out, SL_STRONG, "%s", sl_member_text(connector, "name"));
    sl_printout_add(out, SL_PLAIN, " is ");
    sl_printout_add(out, tone_of(connector), "%s", text_of(connector, "activity"));
    if (json_is_true(json_object_get(connector, "is_scanning")) &&
        activity_of(connector) == SL_ACTIVITY_FLOWING)
        sl_printout_add(out, SL_PLAIN, ", and reads rows");
    sl_printout_end_line(out);

    add_indented(out, activity_tone(activity_of(connector)), sl_member_text(connector, "cause"));
    const json_t *concerns = json_object_get(connector, "concerns");
    for (size_t i = 0; i < json_array_size(concerns); i++)
        add_indented(out, severity_tone(json_array_get(concerns, i)),
                     sl_member_text(json_array_get(concerns, i), "text"));
    add_indented(out, SL_PLAIN, sl_member_text(connector, "advice"));
}

/* `reply` is a status or a connector. */
static void add_failed_reloads(sl_printout *out, const json_t *reply) {
    const json_t *failures = json_object_get(reply, "failed_reloads");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        sl_printout_add(out, SL_BAD, "A reload failed");
        sl_printout_add(out, SL_PLAIN, " on %s at %s", text_of(failure, "worker_id"),
                        time_of(failure, "time").text);
        sl_printout_end_line(out);
        add_indented(out, SL_BAD, sl_member_text(failure, "error"));
        add_indented(out, SL_PLAIN, "Correct the file, and send that worker SIGHUP.");
    }
}

/* What is wrong with the worker and with at most `limit` of the connectors, which are in order. */
static void add_problems(sl_printout *out, const json_t *status, const json_t *connectors,
                         size_t limit) {
    for (size_t i = 0; i < limit && severity_tone(json_array_get(connectors, i)) != SL_PLAIN; i++)
        add_heading(out, json_array_get(connectors, i));
    add_failed_reloads(out, status);
}

static bool has_problems(const json_t *status, const json_t *connectors) {
    return severity_tone(json_array_get(connectors, 0)) != SL_PLAIN ||
           json_array_size(json_object_get(status, "failed_reloads")) > 0;
}

void sl_view_list(sl_printout *out, const json_t *status) {
    json_auto_t *connectors = worst_first(status);
    add_list(out, connectors);
    if (has_problems(status, connectors))
        sl_printout_end_line(out);
    add_problems(out, status, connectors, SIZE_MAX);
}

static void add_fact(sl_printout *out, const char *label, sl_tone tone, const char *text) {
    sl_printout_add(out, SL_FAINT, "%*s%-*s", INDENT, "", LABEL_COLUMNS, label);
    sl_printout_add_paragraph(out, tone, text);
}

void sl_view_connector(sl_printout *out, const json_t *connector) {
    const json_t *partitions = json_object_get(connector, "partitions");
    add_heading(out, connector);
    add_failed_reloads(out, connector);
    add_fact(out, "Source", SL_PLAIN, text_of(connector, "source"));
    add_fact(out, "Defined in", SL_PLAIN,
             sl_member_is(connector, "origin", "file") ? "the worker's configuration file"
                                                       : "the admin API");
    const json_t *tasks = json_object_get(connector, "tasks");
    if (json_array_size(tasks) == 1)
        add_fact(out, "Worker", SL_PLAIN, text_of(json_array_get(tasks, 0), "worker_id"));
    add_fact(out, "Watermark", SL_PLAIN, text_of(connector, "watermark"));
    add_fact(out, "Lag", concern_tone(connector, "lag"),
             duration_of(connector, "lag_seconds").text);
    add_fact(out, "Retention left", concern_tone(connector, "retention"),
             duration_of(connector, "retention_left_seconds").text);
    const json_t *backfill = json_object_get(connector, "backfill");
    if (json_is_object(backfill))
        add_fact(out, "Copy", backfill_tone(backfill), text_of(backfill, "text"));
    SL_AUTO_FREE char *changes =
        sl_format("%.0f read, %s a second", number_of(connector, "changes_read"),
                  count_of(connector, "changes_per_second").text);
    add_fact(out, "Changes", SL_PLAIN, changes);
    SL_AUTO_FREE char *counts =
        sl_format("%.0f reading, %.0f waiting, %.0f finished", number_of(partitions, "reading"),
                  number_of(partitions, "waiting"), number_of(partitions, "finished"));
    add_fact(out, "Partitions", SL_PLAIN, counts);
    SL_AUTO_FREE char *retries = sl_format("%.0f", number_of(connector, "retries"));
    add_fact(out, "Retries", SL_PLAIN, retries);
    add_fact(out, "Memory", SL_PLAIN, size_of(connector, "memory_bytes").text);
    sl_printout_end_line(out);
    add_tasks(out, connector);
    add_sinks(out, connector);
    add_backfilled_tables(out, json_object_get(backfill, "sinks"));
    add_slowest_partitions(out, connector);
}

/* `counts` has an object for each tone, which gives the count of each label. */
static void count(json_t *counts, sl_tone tone, const char *label) {
    json_t *labels = json_array_get(counts, tone);
    json_object_set_new(labels, label,
                        json_integer(json_integer_value(json_object_get(labels, label)) + 1));
}

/* Such as "1 failed, 2 far behind, 27 flowing". */
static void add_counts(sl_printout *out, const json_t *connectors) {
    json_auto_t *counts = json_array();
    for (sl_tone tone = SL_PLAIN; tone <= SL_BAD; tone++)
        json_array_append_new(counts, json_object());
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i),
                     *concerns = json_object_get(connector, "concerns");
        count(counts, activity_tone(activity_of(connector)), text_of(connector, "activity"));
        for (size_t j = 0; j < json_array_size(concerns); j++)
            count(counts, severity_tone(json_array_get(concerns, j)),
                  text_of(json_array_get(concerns, j), "label"));
    }
    const char *label;
    json_t *number;
    for (size_t tone = json_array_size(counts); tone-- > 0;) {
        json_object_foreach (json_array_get(counts, tone), label, number) {
            sl_printout_add(out, SL_PLAIN, "%s", out->column > 0 ? ", " : "");
            sl_printout_add(out, (sl_tone)tone, "%.0f %s", json_number_value(number), label);
        }
    }
    sl_printout_end_line(out);
}

void sl_view_top(sl_printout *out, const json_t *status) {
    json_auto_t *connectors = worst_first(status);
    double used_bytes = 0;
    for (size_t i = 0; i < json_array_size(connectors); i++)
        used_bytes += number_of(json_array_get(connectors, i), "memory_bytes");
    sl_printout_add(out, SL_STRONG, "spanline %s", text_of(status, "version"));
    sl_printout_add(out, SL_PLAIN, "  %s  %s  memory %.0f%% of %s", text_of(status, "worker"),
                    time_of(status, "time").text,
                    100 * used_bytes / SL_MAX(number_of(status, "memory_budget_bytes"), 1),
                    size_of(status, "memory_budget_bytes").text);
    sl_printout_end_line(out);
    add_counts(out, connectors);
    sl_printout_end_line(out);
    add_problems(out, status, connectors, PROBLEMS_ON_TOP);
    if (has_problems(status, connectors))
        sl_printout_end_line(out);
    add_list(out, connectors);
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i);
        sl_printout_end_line(out);
        add_heading(out, connector);
        add_tasks(out, connector);
        add_sinks(out, connector);
        add_slowest_partitions(out, connector);
    }
}

/* Offsets and previews ------------------------------------------------------------------------- */

void sl_view_offsets(sl_printout *out, const json_t *reply) {
    SL_AUTO(sl_text_table_free)
    sl_text_table table = {.columns = {{"POSITION", false}, {"PARTITION", false}}};
    const json_t *offsets = json_object_get(reply, "offsets");
    for (size_t i = 0; i < json_array_size(offsets); i++) {
        const json_t *entry = json_array_get(offsets, i);
        const char *token = sl_member_text(json_object_get(entry, "partition"), "partitionToken");
        sl_text_table_add(&table, SL_PLAIN, text_of(json_object_get(entry, "offset"), "offset"));
        sl_text_table_add(&table, SL_PLAIN, *token != '\0' ? token : "(root)");
    }
    sl_printout_add_table(out, 0, &table);
    if (table.cells.count == 0)
        sl_printout_add_paragraph(out, SL_PLAIN,
                                  "No position is stored, so the connector begins at its `start`.");
}

static void add_change(sl_printout *out, const json_t *change) {
    const char *key = sl_member_text(change, "key");
    const char *from = json_string_value(json_object_get(change, "from"));
    const char *to = json_string_value(json_object_get(change, "to"));
    if (from == NULL)
        sl_printout_add(out, SL_GOOD, "  + %s = %s", key, sl_member_text(change, "to"));
    else if (to == NULL)
        sl_printout_add(out, SL_BAD, "  - %s = %s", key, from);
    else
        sl_printout_add(out, SL_WARNING, "  ~ %s = %s (was %s)", key, to, from);
    sl_printout_end_line(out);
}

void sl_view_preview(sl_printout *out, const char *connector, const json_t *preview) {
    const json_t *changes = json_object_get(preview, "changes");
    const json_t *positions = json_object_get(preview, "positions");
    sl_printout_add(out, SL_STRONG, "%s", connector);
    if (json_array_size(changes) == 0) {
        sl_printout_add_paragraph(out, SL_PLAIN, " is unchanged");
        return;
    }
    bool exists = json_is_true(json_object_get(preview, "exists"));
    sl_printout_add_paragraph(out, SL_PLAIN, exists ? " changes:" : " is new:");
    for (size_t i = 0; i < json_array_size(changes); i++)
        add_change(out, json_array_get(changes, i));
    for (size_t i = 0; i < json_array_size(positions); i++) {
        const char *sentence = json_string_value(json_array_get(positions, i));
        sl_printout_add(out, SL_PLAIN, "%*s", INDENT, "");
        sl_printout_add_paragraph(out, SL_PLAIN, sentence != NULL ? sentence : "");
    }
}
