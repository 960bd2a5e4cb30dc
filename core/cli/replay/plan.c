#include "cli/replay/plan.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/text/suggest.h"
#include "cli/app/find_connector.h"
#include "config/connect_properties.h"

/* What is asked for ----------------------------------------------------------------------------*/

static bool is_name(const char *text) {
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '-' || text[size] == '_')
        size++;
    return text[size] == '\0' && size >= 1 && size <= SL_MAX_REPLAY_NAME_BYTES;
}

static sl_status check_sink_exists(const sl_connector_config *live, const char *name,
                                   sl_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    SL_FOR_EACH (sink, &live->sinks) {
        if (strcmp(sink->name, name) == 0)
            return SL_OK;
        sl_suggestion_offer(&suggestion, sink->name);
    }
    return sl_fail(err, SL_FATAL, "--sinks: connector \"%s\" has no sink \"%s\"; %s", live->name,
                   name, sl_suggestion_hint(&suggestion));
}

static sl_status check_request(const sl_replay_request *request, const sl_connector_config *live,
                               sl_error *err) {
    if (live->source_type->earliest == NULL)
        return sl_fail(err, SL_FATAL,
                       "connector \"%s\" is a %s, which sees rows as they are now and has no past "
                       "to replay. To send its rows again, stop it and use `spanline connectors "
                       "offsets --reset`",
                       live->name, live->source_type->name);
    if (request->to < request->from)
        return sl_fail(err, SL_FATAL, "--to: %s is before --from, which is %s",
                       sl_time_format(request->to).text, sl_time_format(request->from).text);
    if (request->name != NULL && !is_name(request->name))
        return sl_fail(err, SL_FATAL, "--name: write 1 to %d letters, digits, - and _",
                       SL_MAX_REPLAY_NAME_BYTES);
    if (request->state_dir == NULL && live->worker->state_dir == NULL)
        return sl_fail(err, SL_FATAL,
                       "--state-dir: missing, and required for a cluster's connector. A replay "
                       "stays out of the cluster, so it needs a directory for its position");
    for (size_t i = 0; i < request->sinks.count; i++)
        SL_TRY(check_sink_exists(live, request->sinks.items[i], err));
    return SL_OK;
}

/* The identity ---------------------------------------------------------------------------------*/

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorts the names and drops repeats, so that how they were typed does not matter. */
static json_t *set_of(sl_strings names, bool ignores_case) {
    SL_AUTO(sl_string_list_free) sl_string_list sorted = {0};
    for (size_t i = 0; i < names.count; i++) {
        char *name = *SL_PUSH(&sorted) = sl_strdup(names.items[i]);
        for (; ignores_case && *name != '\0'; name++)
            *name = (char)tolower((unsigned char)*name);
    }
    if (sorted.count > 0)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_names);
    json_t *set = json_array();
    for (size_t i = 0; i < sorted.count; i++)
        if (i == 0 || strcmp(sorted.items[i - 1], sorted.items[i]) != 0)
            json_array_append_new(set, sl_json_text(sorted.items[i]));
    return set;
}

/* Owns: the caller. */
static char *scope_of(const sl_replay_plan *plan, sl_strings sinks) {
    json_auto_t *scope = json_pack(
        "{s:o,s:o,s:s,s:s,s:o,s:o}", "connector", sl_json_text(plan->connector.name), "source",
        sl_json_text(plan->connector.source_identity), "from",
        sl_time_format(plan->request.from).text, "to", sl_time_format(plan->request.to).text,
        "tables", set_of(plan->request.tables, true), "sinks", set_of(sinks, false));
    return json_dumps(scope, JSON_COMPACT);
}

static uint32_t short_hash(const char *text) {
    return (uint32_t)sl_hash(sl_text(text));
}

/* The name follows from --sinks as it was given, so that the same command still finds its replay
 * after the connector has gained a sink. Owns: the caller. */
static char *default_name(const sl_replay_plan *plan) {
    sl_buffer name = {0};
    sl_time_text from = sl_timestamp_format(sl_time_to_timestamp(plan->request.from), 0);
    for (const char *at = from.text; *at != '\0'; at++)
        if (isalnum((unsigned char)*at))
            sl_buffer_add_char(&name, *at);
    SL_AUTO_FREE char *asked = scope_of(plan, plan->request.sinks);
    sl_buffer_printf(&name, "-%08" PRIx32, short_hash(asked));
    return sl_buffer_text(&name);
}

/* The configuration ----------------------------------------------------------------------------*/

static sl_status make_bounded(sl_replay_plan *plan, sl_config *base, const sl_connector_spec *live,
                              sl_error *err) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = sl_connector_spec_copy(live);
    sl_settings_replace(&spec.source, "start", sl_time_format(plan->request.from).text);
    sl_settings_replace(&spec.source, "end", sl_time_format(plan->request.to).text);
    return sl_connector_config_make(&plan->connector, base, &spec, err);
}

static void keep_chosen_sinks(sl_replay_plan *plan) {
    size_t kept = 0;
    SL_FOR_EACH (sink, &plan->connector.sinks) {
        if (sl_list_chooses(plan->request.sinks, sink->name)) {
            sink->replayed_tables = plan->request.tables;
            plan->live_sink_names[kept] = sink->name;
            plan->connector.sinks.items[kept++] = *sink;
        }
    }
    plan->connector.sinks.count = kept;
}

static const char *keep(sl_replay_plan *plan, char *text) {
    return *SL_PUSH(&plan->connector.memory) = text;
}

/* The sinks are renamed, and not the connector, whose name may be part of a topic's. No configured
 * sink has a dot in its name. The hash covers the scope, so a name that is used again after its
 * state was lost cannot take up the position that a sink has kept for another interval. */
static void rename_sinks(sl_replay_plan *plan) {
    SL_AUTO_FREE char *identity = sl_format("%s %s", plan->name, plan->scope);
    SL_FOR_EACH (sink, &plan->connector.sinks)
        sink->name =
            keep(plan, sl_format("%s.replay-%08" PRIx32, sink->name, short_hash(identity)));
}

static void stand_alone(sl_replay_plan *plan, const sl_worker_config *live) {
    const char *root = plan->request.state_dir != NULL ? plan->request.state_dir : live->state_dir;
    plan->worker = *live;
    plan->worker.state_dir = keep(plan, sl_format("%s/replays/%s", root, plan->name));
    plan->worker.cluster = (sl_cluster_config){0};
    /* A cluster's rights are to the transactional ids that start with its group. */
    if (sl_is_clustered(live))
        plan->worker.name = live->cluster.group;
    plan->connector.worker = &plan->worker;
    plan->connector.task_count = 1;
}

sl_status sl_replay_plan_make(sl_replay_plan *plan, sl_config *base, const sl_connector_spec *live,
                              sl_replay_request request, sl_error *err) {
    SL_AUTO(sl_connector_config_free) sl_connector_config as_it_runs = {0};
    SL_TRY(sl_connector_config_make(&as_it_runs, base, live, err));
    SL_TRY(check_request(&request, &as_it_runs, err));

    plan->request = request;
    SL_TRY(make_bounded(plan, base, live, err));
    keep_chosen_sinks(plan);
    plan->scope = scope_of(plan, (sl_strings){plan->live_sink_names, plan->connector.sinks.count});
    plan->name = request.name != NULL ? sl_strdup(request.name) : default_name(plan);
    plan->connector.replay = plan->name;
    plan->connector.keeps_newer = !request.is_forced;
    rename_sinks(plan);
    stand_alone(plan, &base->worker);
    return SL_OK;
}

void sl_replay_plan_free(sl_replay_plan *plan) {
    sl_connector_config_free(&plan->connector);
    free(plan->scope);
    free(plan->name);
}
