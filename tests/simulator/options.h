/* The command line. */
#ifndef SIM_OPTIONS_H
#define SIM_OPTIONS_H

#include "base/timestamp.h"

/* The least time between two changes, in which a commit and a repartition both fit. */
#define MIN_SLOT_US 4
#define DEFAULT_RETENTION_US (7 * DAY_US)
#define DEFAULT_VERSION_RETENTION_US (3600 * SECOND_US)

/* The bounds of --columns and --rows-per-record. */
enum { ORDER_COLUMNS = 10, MAX_COLUMNS = 128, MAX_CHANGES_PER_COMMIT = 1000 };

/* The least --rows, and the least --large-transaction, which is the ledger's smallest transfer. */
enum { MIN_ROWS = 16, MIN_LARGE_TRANSACTION = 5 };

/* Each enum is in the order of its flag's choices. */
enum { DIALECT_GOOGLESQL, DIALECT_POSTGRESQL };
enum { WORKLOAD_BANK, WORKLOAD_UNIFORM, WORKLOAD_TICKETS, WORKLOAD_LEDGER };
enum { SKEW_NONE, SKEW_STRETCHES, SKEW_RATES };
enum { MODE_IMMUTABLE, MODE_MUTABLE };
enum { CAPTURE_OLD_AND_NEW, CAPTURE_NEW_VALUES, CAPTURE_NEW_ROW, CAPTURE_NEW_ROW_AND_OLD };
enum {
    EXCLUDE_INSERT,
    EXCLUDE_UPDATE,
    EXCLUDE_DELETE,
    EXCLUDE_TTL_DELETES,
    ALLOW_TXN_EXCLUSION,
    EXCLUSION_COUNT
};
enum { FIELDS_STANDARD, FIELDS_SHUFFLED, FIELDS_LEGACY };
enum { QUIRK_OFF, QUIRK_ON, QUIRK_BY_SEED };

typedef struct sim_text_list {
    const char **items;
    size_t count;
} sim_text_list;

typedef struct sim_capture_switch {
    int64_t after; /* This many changes. */
    int capture;
} sim_capture_switch;

typedef struct sim_capture_switches {
    sim_capture_switch *items; /* In rising order. */
    size_t count;
} sim_capture_switches;

/* Text is borrowed from argv, and NULL when not given. Times not given are UNSET. */
typedef struct sim_options {
    const char *listen, *tls_cert, *tls_key;
    int64_t max_streams, round_trip_us;

    const char *database, *stream, *watch, *grant;
    int dialect, partition_mode, capture;
    unsigned exclusions; /* A bit for each that is set. */
    const char *write_only;
    int64_t placements, hidden_functions, versions_since_us;
    bool no_protos, suspended;
    int64_t retention_us, version_retention_us, now_us;

    int workload, skew;
    int64_t seed, partitions, rows, backlog, origin_us, rate, live_changes, repartition_every;
    int64_t record_size, rows_per_record, columns, busy_partitions;
    int64_t backlog_span_us, max_record_rows;
    int64_t large_transaction, large_transaction_after;
    int64_t large_value, schema_changes_every;
    bool mixed_updates;
    sim_capture_switches capture_after;
    const char *rename;
    int64_t rename_after;
    const char *script;

    int64_t chunk_size, throttle, throttle_rows;
    bool random_chunks, final_heartbeat;
    int field_order;
    int null_arrays, null_parents, json_spaces; /* QUIRK_ON or QUIRK_OFF after parsing. */
    sim_text_list faults;

    const char *truth, *query_log;
} sim_options;

/* Exits after --help or bad usage. Owns: the caller releases `options` with options_free. */
void options_parse(sim_options *options, int argc, char **argv);
void options_free(sim_options *options);

const char *capture_name(int capture);
const char *exclusion_name(int exclusion);

static inline bool has_exclusion(const sim_options *options, int exclusion) {
    return (options->exclusions >> exclusion & 1) != 0;
}

static inline bool is_write_only(const sim_options *options, const char *column) {
    return options->write_only != NULL &&
           slice_equals_folded(slice_of(column), options->write_only);
}

static inline bool is_postgresql(const sim_options *options) {
    return options->dialect == DIALECT_POSTGRESQL;
}

static inline bool is_mutable(const sim_options *options) {
    return options->partition_mode == MODE_MUTABLE;
}

/* What the name of a stream's read function starts with. */
static inline const char *function_prefix(const sim_options *options) {
    if (!is_postgresql(options))
        return "READ_";
    return is_mutable(options) ? "read_proto_bytes_" : "read_json_";
}

/* What the name of a placement's read function ends with. */
typedef struct sim_suffix {
    char text[sizeof "_placement_p0"];
} sim_suffix;

static inline sim_suffix placement_suffix(int placement) {
    sim_suffix suffix = {"_placement_p0"};
    suffix.text[sizeof suffix.text - 2] = (char)('0' + placement);
    return suffix;
}

#endif
