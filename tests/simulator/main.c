/* spanline-sim: a Cloud Spanner change stream on loopback. See docs/internals/simulator.md. */
#include "history/watch.h"
#include "spanner/service.h"

#include <errno.h>
#include <stdlib.h>

static sim_workload *choose_workload(const sim_simulator *simulator) {
    switch (simulator->options.workload) {
    case WORKLOAD_UNIFORM:
        return uniform_workload_new(&simulator->options);
    case WORKLOAD_TICKETS:
        return tickets_workload_new(&simulator->schema);
    case WORKLOAD_LEDGER:
        return ledger_workload_new(&simulator->options);
    default:
        return bank_workload_new(&simulator->options);
    }
}

static void define_schema(sim_schema *schema, const sim_options *options,
                          const sim_workload *workload) {
    schema_init(schema, options, workload->tables, workload->table_count);
    schema->workload = workload;
    epochs_init(schema);
    watch_apply(schema);
}

/* Sizes each uniform row's filler from sample records. They are measured in GoogleSQL with
 * immutable key ranges, so that every dialect and mode serves the same values. */
static size_t measure_filler(const sim_options *options, const sim_workload *workload) {
    enum { SAMPLE_ROWS = 256, TYPICAL_ROW = 500000, RESUME_TOKEN_BYTES = 18 };
    sim_options googlesql = *options;
    googlesql.partition_mode = MODE_IMMUTABLE;
    googlesql.dialect = DIALECT_GOOGLESQL;
    sim_schema schema;
    sim_rows rows;
    define_schema(&schema, &googlesql, workload);
    rows_init(&rows, &schema);
    sim_buffer samples = {0};
    sim_change record[MAX_CHANGES_PER_COMMIT];
    uint32_t mod_count = (uint32_t)options->rows_per_record;
    size_t sample_count = 0;
    for (uint32_t row = TYPICAL_ROW; row < TYPICAL_ROW + SAMPLE_ROWS; row += mod_count) {
        for (uint32_t i = 0; i < mod_count; i++)
            record[i] = (sim_change){.commit_us = row,
                                     .transaction = row,
                                     .row = row + i,
                                     .mod_type = MOD_INSERT,
                                     .mod_count = mod_count};
        rows_write_data(&samples, &rows, record);
        sample_count++;
    }
    size_t bare_size = samples.size / sample_count + RESUME_TOKEN_BYTES;
    buffer_free(&samples);
    rows_free(&rows);
    schema_free(&schema);
    size_t wanted_size = (size_t)options->record_size;
    return wanted_size > bare_size ? (wanted_size - bare_size) / mod_count : 0;
}

static void advance_history(void *context) {
    sim_simulator *simulator = context;
    int64_t now_us = clock_now();
    history_advance(simulator->history, now_us);
    /* Without a pause, a high rate would keep the loop from ever sleeping. */
    int64_t earliest_us = now_us + MILLISECOND_US / 2;
    int64_t next_us = history_next_event_us(simulator->history);
    loop_schedule(simulator->loop, &simulator->history_timer,
                  next_us > earliest_us ? next_us : earliest_us);
}

static void check_fault_methods(const sim_faults *faults) {
    for (const sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        if (fault->method.data != NULL && !service_has_method(fault->method))
            die(EXIT_USAGE, "--fault: method=%.*s is not an RPC that the simulator serves",
                SLICE_ARGS(fault->method));
    }
}

static FILE *open_query_log(const char *path) {
    FILE *log = path ? fopen(path, "we") : NULL;
    if (path != NULL && log == NULL)
        die(EXIT_USAGE, "--query-log: create %s: %s", path, strerror(errno));
    return log;
}

static json_t *time_or_null(int64_t time_us) {
    if (time_us == UNSET)
        return json_null();
    sim_buffer text = {0};
    timestamp_append(&text, timestamp_at(time_us), (sim_time_style){.padded = true});
    json_t *time = json_stringn(text.data, text.size);
    buffer_free(&text);
    return time;
}

static void announce_ready(const sim_simulator *simulator, const char *address) {
    const sim_options *options = &simulator->options;
    const sim_history *history = simulator->history;
    json_t *ready = json_pack("{s:s, s:s, s:s, s:s}", "address", address, "database",
                              options->database, "stream", simulator->schema.stream_name, "dialect",
                              is_postgresql(options) ? "postgresql" : "googlesql");
    json_object_set_new(ready, "origin", time_or_null(options->origin_us));
    json_object_set_new(ready, "first_commit_timestamp",
                        time_or_null(history ? history->first_backlog_commit_us : UNSET));
    json_object_set_new(ready, "last_commit_timestamp",
                        time_or_null(history ? history->last_backlog_commit_us : UNSET));
    json_object_set_new(ready, "now", time_or_null(clock_now()));
    if (json_dumpf(ready, stdout, 0) != 0 || putchar('\n') == EOF || fflush(stdout) != 0)
        die(EXIT_FAILURE, "write to stdout: %s", strerror(errno));
    json_decref(ready);
}

static void serve(sim_simulator *simulator, const sim_listener *listener) {
    const sim_options *options = &simulator->options;
    rows_init(&simulator->rows, &simulator->schema);
    sessions_init(&simulator->sessions, options->database);
    simulator->query_log = open_query_log(options->query_log);
    simulator->query_counts = json_object();
    const sim_link_settings settings = {.max_streams = (uint32_t)options->max_streams,
                                        .round_trip_us = options->round_trip_us};
    sim_server *server = server_new(simulator->loop, listener, settings, service_hooks(simulator));

    announce_ready(simulator, listener->address);
    loop_run(simulator->loop);

    server_destroy(server);
    json_decref(simulator->query_counts);
    if (simulator->query_log != NULL)
        fclose(simulator->query_log);
    sessions_free(&simulator->sessions);
    rows_free(&simulator->rows);
}

static void serve_history(sim_simulator *simulator, const sim_listener *listener,
                          sim_workload *workload) {
    sim_options *options = &simulator->options;
    sim_truth *truth = options->truth ? truth_open(options->truth, &simulator->schema) : NULL;
    sim_history history;
    history_init(&history, &simulator->schema, simulator->store, workload, truth, clock_now());
    options->origin_us = history.origin_us;
    simulator->history = &history;
    simulator->history_timer = (sim_timer){.on_due = advance_history, .context = simulator};
    advance_history(simulator);

    serve(simulator, listener);

    simulator->history = NULL;
    history_free(&history);
    truth_close(truth);
}

int main(int argc, char **argv) {
    sim_simulator simulator = {0};
    sim_options *options = &simulator.options;
    options_parse(options, argc, argv);
    faults_init(&simulator.faults, options);
    check_fault_methods(&simulator.faults);
    if (options->script != NULL)
        simulator.script = script_load(options);
    if (options->retention_us == UNSET)
        options->retention_us = DEFAULT_RETENTION_US;
    if (options->now_us != UNSET)
        clock_set(options->now_us);

    simulator.loop = loop_new();
    sim_listener listener;
    listener_open(&listener, options->listen, options->tls_cert, options->tls_key);
    sim_workload *workload = choose_workload(&simulator);
    define_schema(&simulator.schema, options, workload);
    simulator.store = store_new(&simulator.schema);
    simulator.schema.store = simulator.store;
    faults_find_tables(&simulator.faults, &simulator.schema);
    if (options->workload == WORKLOAD_UNIFORM)
        simulator.schema.filler_bytes = measure_filler(options, workload);

    if (simulator.script != NULL)
        serve(&simulator, &listener);
    else
        serve_history(&simulator, &listener, workload);

    store_destroy(simulator.store);
    schema_free(&simulator.schema);
    if (workload->release != NULL)
        workload->release(workload);
    free(workload);
    listener_close(&listener);
    loop_destroy(simulator.loop);
    script_free(simulator.script);
    faults_free(&simulator.faults);
    options_free(options);
    return EXIT_SUCCESS;
}
