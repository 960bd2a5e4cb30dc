#include "cli/admin_client/await.h"

#include <poll.h>

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "base/text/shell_word.h"

enum { FIRST_POLL_MS = 20, LAST_POLL_MS = 500 };

typedef enum outcome { PENDING, REACHED, FAILED } outcome;

/* A connector counts as paused or stopped whatever has failed in it. */
static const char *activity_of(const json_t *status) {
    if (sl_member_is(status, "state", "PAUSED"))
        return "paused";
    return sl_member_is(status, "state", "STOPPED") ? "stopped"
                                                    : sl_member_text(status, "activity");
}

static outcome judge(const json_t *status, sl_goal goal) {
    static const struct {
        const char *activity;
        sl_goal goal;
    } reached[] = {{"flowing", SL_GOAL_RUNNING}, {"idle", SL_GOAL_RUNNING},
                   {"stuck", SL_GOAL_RUNNING},   {"complete", SL_GOAL_RUNNING},
                   {"paused", SL_GOAL_PAUSED},   {"stopped", SL_GOAL_STOPPED}};
    for (size_t i = 0; i < SL_COUNT(reached); i++)
        if (strcmp(activity_of(status), reached[i].activity) == 0)
            return goal == reached[i].goal || goal == SL_GOAL_SETTLED ? REACHED : PENDING;
    return sl_member_is(status, "activity", "failed") ? FAILED : PENDING;
}

static void announce(const char *connector, const json_t *status) {
    bool is_running =
        judge(status, SL_GOAL_RUNNING) == REACHED && !sl_member_is(status, "activity", "complete");
    const char *watermark = is_running ? "" : sl_member_text(status, "watermark");
    sl_print_line("%s is %s%s%s", connector, is_running ? "running" : activity_of(status),
                  *watermark != '\0' ? " at " : "", watermark);
}

static void warn_of_error(const char *connector, const json_t *status) {
    const char *error = sl_member_text(status, "error");
    if (sl_member_is(status, "activity", "stuck"))
        sl_complain(SL_EXIT_DONE, "%s is stuck: %s", connector, sl_member_text(status, "cause"));
    else if (*error != '\0')
        sl_complain(SL_EXIT_DONE, "the last run of %s ended in an error: %s", connector, error);
}

/* The connector may not have the settings that its file shows. */
static void warn_of_reloads(const json_t *status) {
    const json_t *failures = json_object_get(status, "failed_reloads");
    for (size_t i = 0; i < json_array_size(failures); i++)
        sl_complain(SL_EXIT_DONE, "worker %s: %s",
                    sl_member_text(json_array_get(failures, i), "worker_id"),
                    sl_member_text(json_array_get(failures, i), "error"));
}

static int complain_of_delay(const char *connector, const json_t *status, int64_t waited_ms) {
    const char *reason = sl_member_text(status, "cause");
    SL_AUTO_FREE char *word = sl_shell_word(connector);
    return sl_complain(SL_EXIT_FAILED,
                       "%s is still %s after %s%s%s. The request stands; see `spanline connectors "
                       "status %s`",
                       connector, sl_member_text(status, "activity"),
                       sl_duration_format(waited_ms).text, *reason != '\0' ? ": " : "", reason,
                       word);
}

int sl_await(sl_admin_client *client, const sl_await_flags *flags, const char *connector,
             sl_goal goal, json_t **status) {
    int64_t deadline_ms = sl_clock_ms() + flags->timeout_ms;
    for (int pause_ms = FIRST_POLL_MS;; pause_ms = SL_MIN(2 * pause_ms, LAST_POLL_MS)) {
        *status = sl_admin_client_connector_status(client, connector);
        if (*status == NULL)
            return sl_admin_client_complain(client);
        outcome result = judge(*status, goal);
        if (result != PENDING)
            warn_of_reloads(*status);
        switch (result) {
        case REACHED:
            if (!flags->client.json)
                announce(connector, *status);
            warn_of_error(connector, *status);
            return SL_EXIT_DONE;
        case FAILED:
            return sl_complain(SL_EXIT_FAILED, "%s has failed: %s", connector,
                               sl_member_text(*status, "error"));
        case PENDING:
            break;
        }
        if (sl_clock_ms() >= deadline_ms)
            return complain_of_delay(connector, *status, flags->timeout_ms);
        json_decref(*status);
        poll(NULL, 0, pause_ms);
    }
}
