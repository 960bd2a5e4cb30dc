/* The thresholds of retention and lag are those of deploy/monitoring/alerts.yml. */
#include "admin/concerns.h"

#include "admin/activity.h"
#include "base/text/backfill_advice.h"
#include "base/text/quantity.h"
#include "base/text/shell_word.h"
#include "config/connect_properties.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

typedef enum severity { NONE, WARNING, CRITICAL } severity;

static const char *const severity_names[] = {"none", "warning", "critical"};

typedef struct verdict {
    severity worst;
    json_t *concerns;
} verdict;

/* `label` reads well after a count of connectors. Owns: takes the text. */
static void add(verdict *self, const char *kind, severity level, const char *label, json_t *text) {
    self->worst = SL_MAX(self->worst, level);
    json_array_append_new(self->concerns,
                          json_pack("{s:s,s:s,s:s,s:o}", "kind", kind, "severity",
                                    severity_names[level], "label", label, "text", text));
}

/* Negative if it is not known. */
static double seconds_in(const json_t *connector, const char *key) {
    const json_t *value = json_object_get(connector, key);
    return json_is_number(value) ? json_number_value(value) : -1;
}

/* Retention can be as short as an hour, so the time that is left is not enough to go by. The lag
 * is the part that has been used up. */
static void judge_retention(verdict *self, double left, double lag) {
    if (left < 0)
        return;
    double share_left = left > 0 && lag >= 0 ? left / (left + lag) : 0;
    bool is_critical = left < 3 * HOUR && share_left <= 0.25;
    if (left == 0)
        add(self, "retention", CRITICAL, "past retention",
            json_string("its position is past retention: Spanner no longer keeps changes that it "
                        "has yet to deliver"));
    else if (is_critical || (left < 12 * HOUR && share_left <= 0.5))
        add(self, "retention", is_critical ? CRITICAL : WARNING,
            is_critical ? "nearly past retention" : "low on retention",
            json_sprintf("in %s, Spanner drops changes that it has yet to deliver",
                         sl_duration_format((int64_t)(left * 1000)).text));
}

/* A connector that is paused or is copying rows is expected to fall behind, but not by days. */
static void judge_lag(verdict *self, const json_t *connector, sl_activity activity, double lag) {
    bool should_keep_up = (activity == SL_ACTIVITY_FLOWING || activity == SL_ACTIVITY_IDLE ||
                           activity == SL_ACTIVITY_STUCK || activity == SL_ACTIVITY_RETRYING) &&
                          !json_is_true(json_object_get(connector, "is_scanning"));
    double usual = SL_MAX(seconds_in(connector, "usual_lag_seconds"), 0);
    if (lag > usual + (should_keep_up ? 5 * MINUTE : DAY))
        add(self, "lag", WARNING, "far behind",
            json_sprintf("it is %s behind", sl_duration_format((int64_t)(lag * 1000)).text));
}

static void judge_dead_letters(verdict *self, const json_t *sinks) {
    json_int_t count = 0;
    for (size_t i = 0; i < json_array_size(sinks); i++)
        count += json_integer_value(json_object_get(json_array_get(sinks, i), "dead_letters"));
    if (count > 0)
        add(self, "dead_letters", WARNING, "with dead letters",
            json_sprintf("its sinks have set aside %" JSON_INTEGER_FORMAT " dead letter%s", count,
                         count == 1 ? "" : "s"));
}

static severity severity_of(sl_activity activity) {
    if (activity == SL_ACTIVITY_FAILED || activity == SL_ACTIVITY_UNASSIGNED ||
        activity == SL_ACTIVITY_STUCK)
        return CRITICAL;
    return activity == SL_ACTIVITY_RETRYING ? WARNING : NONE;
}

/* NULL if it needs no command. Owns: the caller. */
static char *advise(const json_t *connector, sl_activity activity, double retention_left) {
    if (activity != SL_ACTIVITY_FAILED && activity != SL_ACTIVITY_PAUSED &&
        activity != SL_ACTIVITY_STOPPED)
        return NULL;
    SL_AUTO_FREE char *name = sl_shell_word(sl_flat_get(connector, "name"));
    SL_AUTO_FREE char *healing = sl_backfill_advice(sl_flat_get(connector, "name"));
    if (retention_left == 0)
        return sl_format("To go on without the lost changes, run `spanline connectors stop %s`, "
                         "`spanline connectors rewind %s --to earliest --skip` and `spanline "
                         "connectors resume %s`. %s.",
                         name, name, name, healing);
    if (activity != SL_ACTIVITY_FAILED)
        return sl_format("`spanline connectors resume %s` starts it.", name);
    bool is_from_file = sl_same_text(sl_flat_get(connector, "origin"), "file");
    return sl_format(
        "Once the cause is gone, run `spanline connectors restart %s`%s. After an edit "
        "to the worker's own settings, restart the worker instead.",
        name, is_from_file ? ", which takes up edits to the file's connectors" : "");
}

void sl_concerns_add(json_t *connector) {
    sl_activity activity = sl_activity_named(sl_flat_get(connector, "activity"));
    double lag = seconds_in(connector, "lag_seconds"),
           left = seconds_in(connector, "retention_left_seconds");
    verdict self = {severity_of(activity), json_array()};
    judge_retention(&self, left, lag);
    judge_lag(&self, connector, activity, lag);
    judge_dead_letters(&self, json_object_get(connector, "sinks"));
    SL_AUTO_FREE char *advice = advise(connector, activity, left);
    json_object_set_new(connector, "severity", json_string(severity_names[self.worst]));
    json_object_set_new(connector, "concerns", self.concerns);
    json_object_set_new(connector, "advice", sl_json_text(advice));
}
