/* What a task has done since it came to this worker, over all its runs. Sink runners count by
 * themselves, in a tally, and add it at each commit. The metrics that Prometheus sees are named and
 * printed in admin/routes/metrics.c. Thread: any; a reader of the members holds the monitor, and
 * does no I/O meanwhile. */
#pragma once

#include "base/map.h"
#include "base/os/thread.h"
#include "engine/queue/batch.h"

enum {
    SL_LATENCY_BUCKETS = 14,
    SL_RATE_SAMPLES = 3,
    SL_MAX_METRIC_NAMES = 10000, /* Further tables of a sink, or topics, are not kept apart. */
    SL_MAX_PLUGIN_EVENTS = 64,
};

/* Each bucket's upper bound. */
extern const int64_t sl_latency_bounds_ms[SL_LATENCY_BUCKETS];

typedef struct sl_count {
    char *name;
    uint64_t records, bytes;
    uint64_t refused_records, refused_bytes; /* To be taken off the sink runner's tally. */
} sl_count;

typedef struct sl_counts {
    SL_VECTOR(sl_count *) all;
    sl_map by_name;
} sl_counts;

/* A failure that a source or sink is waiting out by itself. */
typedef struct sl_trouble {
    char *cause; /* The latest. NULL while there is none. */
    int64_t since_ms;
} sl_trouble;

typedef struct sl_sink_metrics {
    char *name;
    sl_trouble trouble;
    sl_counts tables, events;
    uint64_t dead_letters;
    uint64_t latencies[SL_LATENCY_BUCKETS + 1]; /* The last has no bound. */
    double latency_seconds;
} sl_sink_metrics;

typedef struct sl_metrics {
    sl_monitor monitor;
    SL_VECTOR(sl_sink_metrics *) sinks;
    sl_string_list topics;
    sl_trouble source_trouble;
    sl_trouble opening; /* What a run that is starting waits for. */
    uint64_t changes_read, run_retries, query_retries;

    double rates[SL_RATE_SAMPLES]; /* A ring. */
    size_t sample_count;
    uint64_t sampled_changes;
    int64_t sampled_ms;
} sl_metrics;

sl_metrics *sl_metrics_new(void);
void sl_metrics_free(sl_metrics *metrics);

/* Requires the monitor. Valid until the metrics are freed. */
sl_sink_metrics *sl_metrics_sink(sl_metrics *metrics, const char *name);
/* Requires the monitor. Over the last few samples. */
double sl_metrics_rate(const sl_metrics *metrics);

void sl_metrics_add(sl_metrics *metrics, uint64_t changes_read, uint64_t run_retries,
                    uint64_t query_retries);
/* For a sink runner that begins with an empty tally. */
void sl_metrics_forget_refusals(sl_metrics *metrics, const char *sink);
void sl_metrics_sample(sl_metrics *metrics);
/* These four accept NULL metrics, for a sink that is opened outside a run. */
void sl_metrics_count_dead_letter(sl_metrics *metrics, const char *sink, sl_bytes table,
                                  size_t bytes);
void sl_metrics_count_event(sl_metrics *metrics, const char *sink, const char *event,
                            uint64_t amount);
void sl_metrics_use_topic(sl_metrics *metrics, const char *topic);
/* A NULL sink stands for the source, and a NULL cause says that the trouble has passed. */
void sl_metrics_set_trouble(sl_metrics *metrics, const char *sink, const char *cause);

/* For a run whose source and sinks have been closed. */
void sl_metrics_clear_troubles(sl_metrics *metrics);
/* Every trouble that has lasted this long, the source's first; or NULL. Owns: the caller. */
char *sl_metrics_troubles(sl_metrics *metrics, int64_t least_ms);
/* Says what a run is opening, such as "its source", or with NULL that it is no longer starting. */
void sl_metrics_set_opening(sl_metrics *metrics, const char *what);

typedef struct sl_table_tally {
    const sl_table *table;
    uint64_t records, bytes;
} sl_table_tally;

typedef struct sl_latency_sample {
    sl_time commit_time;
    uint64_t records;
} sl_latency_sample;

/* What one sink runner has written since its last commit. A zeroed one is empty. Thread: the sink
 * runner's. */
typedef struct sl_tally {
    SL_VECTOR(sl_table_tally) tables; /* By index. */
    /* A few records of each batch, each standing for those around it. */
    SL_VECTOR(sl_latency_sample) stamps;
} sl_tally;

void sl_tally_add(sl_tally *tally, const sl_encoded_list *records);
/* Empties the tally into the metrics, as delivered now. */
void sl_tally_commit(sl_tally *tally, sl_metrics *metrics, const char *sink);
void sl_tally_free(sl_tally *tally);
