/* What a task has done since it came to this worker, over all its runs. Lanes count by themselves,
 * in a tally, and add it at each commit. Thread: any; a reader of the members holds the monitor. */
#pragma once

#include "base/map.h"
#include "base/os/thread.h"
#include "engine/queue/batch.h"

enum {
    SL_LATENCY_BUCKETS = 14,
    SL_RATE_SAMPLES = 3,
    SL_MAX_METERED_NAMES =
        10000, /* Tables of a sink, or topics. Further ones are not kept apart. */
    SL_MAX_PLUGIN_EVENTS = 64,
};

/* Each bucket's upper bound. */
extern const int64_t sl_latency_bounds_ms[SL_LATENCY_BUCKETS];

typedef struct sl_count {
    char *name;
    uint64_t records, bytes;
    uint64_t refused_records, refused_bytes; /* In the lane's tally, and to be taken off it. */
} sl_count;

typedef struct sl_counts {
    SL_VECTOR(sl_count *) all;
    sl_map by_name;
} sl_counts;

typedef struct sl_sink_meter {
    char *name;
    sl_counts tables, events;
    uint64_t dead_letters;
    uint64_t latencies[SL_LATENCY_BUCKETS + 1]; /* The last has no bound. */
    double latency_seconds;
} sl_sink_meter;

typedef struct sl_meters {
    sl_monitor monitor;
    SL_VECTOR(sl_sink_meter *) sinks;
    sl_string_list topics;
    uint64_t changes_read, run_retries, query_retries;

    double rates[SL_RATE_SAMPLES]; /* A ring. */
    size_t sample_count;
    uint64_t sampled_changes;
    int64_t sampled_ms;
} sl_meters;

sl_meters *sl_meters_new(void);
void sl_meters_free(sl_meters *meters);

/* Requires the monitor. Valid until the meters are freed. */
sl_sink_meter *sl_meters_sink(sl_meters *meters, const char *name);
/* Requires the monitor. Over the last few samples. */
double sl_meters_rate(const sl_meters *meters);

/* Each of these accepts NULL meters. */
void sl_meters_add(sl_meters *meters, uint64_t changes_read, uint64_t run_retries,
                   uint64_t query_retries);
void sl_meters_count_dead_letter(sl_meters *meters, const char *sink, sl_bytes table, size_t bytes);
/* For a lane that begins with an empty tally. */
void sl_meters_forget_refusals(sl_meters *meters, const char *sink);
void sl_meters_count_event(sl_meters *meters, const char *sink, const char *event, uint64_t amount);
void sl_meters_use_topic(sl_meters *meters, const char *topic);
void sl_meters_sample(sl_meters *meters);

typedef struct sl_table_tally {
    const sl_table *table;
    uint64_t records, bytes;
} sl_table_tally;

typedef struct sl_stamp {
    sl_time commit_time;
    uint64_t records;
} sl_stamp;

/* What one lane has written since its last commit. A zeroed one is empty. Thread: the lane's. */
typedef struct sl_tally {
    SL_VECTOR(sl_table_tally) tables; /* By index. */
    SL_VECTOR(sl_stamp) stamps;       /* A few records of each batch, each for those around it. */
} sl_tally;

void sl_tally_add(sl_tally *tally, const sl_encoded_list *records);
/* Empties the tally into the meters, as delivered now. */
void sl_tally_commit(sl_tally *tally, sl_meters *meters, const char *sink);
void sl_tally_free(sl_tally *tally);
