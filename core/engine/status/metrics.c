#include "engine/status/metrics.h"

#include "base/os/clock.h"

enum { STAMPS_PER_BATCH = 8, MAX_STAMPS = 1 << 16, MAX_NAME_BYTES = 1024, MAX_CAUSE_BYTES = 1024 };

const int64_t sl_latency_bounds_ms[SL_LATENCY_BUCKETS] = {
    10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, 600000, 3600000};

sl_metrics *sl_metrics_new(void) {
    sl_metrics *metrics = sl_alloc(sizeof *metrics);
    sl_monitor_init(&metrics->monitor);
    metrics->sampled_ms = sl_clock_ms();
    return metrics;
}

static void free_counts(sl_counts *counts) {
    SL_FOR_EACH (count, &counts->all) {
        free((*count)->name);
        free(*count);
    }
    free(counts->all.items);
    sl_map_free(&counts->by_name);
}

void sl_metrics_free(sl_metrics *metrics) {
    SL_FOR_EACH (sink, &metrics->sinks) {
        free_counts(&(*sink)->tables);
        free_counts(&(*sink)->events);
        free((*sink)->trouble.cause);
        free((*sink)->name);
        free(*sink);
    }
    free(metrics->sinks.items);
    free(metrics->source_trouble.cause);
    free(metrics->opening.cause);
    sl_string_list_free(&metrics->topics);
    sl_monitor_destroy(&metrics->monitor);
    free(metrics);
}

sl_sink_metrics *sl_metrics_sink(sl_metrics *metrics, const char *name) {
    SL_FOR_EACH (sink, &metrics->sinks)
        if (strcmp((*sink)->name, name) == 0)
            return *sink;
    sl_sink_metrics *added = *SL_PUSH(&metrics->sinks) = sl_alloc(sizeof *added);
    added->name = sl_strdup(name);
    return added;
}

static sl_count *count_named(sl_counts *counts, sl_bytes name, size_t limit) {
    sl_count *count = sl_map_get(&counts->by_name, name);
    if (count == NULL && (counts->all.count >= limit || name.size > MAX_NAME_BYTES))
        count = sl_map_get(&counts->by_name, name = SL_LITERAL("(others)"));
    if (count == NULL) {
        count = *SL_PUSH(&counts->all) = sl_alloc(sizeof *count);
        count->name = sl_bytes_dup(name);
        sl_map_add(&counts->by_name, (sl_bytes){count->name, name.size}, count);
    }
    return count;
}

void sl_metrics_add(sl_metrics *metrics, uint64_t changes_read, uint64_t run_retries,
                    uint64_t query_retries) {
    SL_LOCKED(&metrics->monitor);
    metrics->changes_read += changes_read;
    metrics->run_retries += run_retries;
    metrics->query_retries += query_retries;
}

void sl_metrics_count_dead_letter(sl_metrics *metrics, const char *sink, sl_bytes table,
                                  size_t bytes) {
    if (metrics == NULL)
        return;
    SL_LOCKED(&metrics->monitor);
    sl_sink_metrics *sink_metrics = sl_metrics_sink(metrics, sink);
    sink_metrics->dead_letters++;
    sl_count *count = count_named(&sink_metrics->tables, table, SL_MAX_METRIC_NAMES);
    count->refused_records++;
    count->refused_bytes += bytes;
}

void sl_metrics_forget_refusals(sl_metrics *metrics, const char *sink) {
    SL_LOCKED(&metrics->monitor);
    const sl_counts *tables = &sl_metrics_sink(metrics, sink)->tables;
    SL_FOR_EACH (count, &tables->all)
        (*count)->refused_records = (*count)->refused_bytes = 0;
}

void sl_metrics_count_event(sl_metrics *metrics, const char *sink, const char *event,
                            uint64_t amount) {
    if (metrics == NULL)
        return;
    SL_LOCKED(&metrics->monitor);
    count_named(&sl_metrics_sink(metrics, sink)->events, sl_text(event), SL_MAX_PLUGIN_EVENTS)
        ->records += amount;
}

void sl_metrics_use_topic(sl_metrics *metrics, const char *topic) {
    if (metrics == NULL)
        return;
    SL_LOCKED(&metrics->monitor);
    if (metrics->topics.count < SL_MAX_METRIC_NAMES && !sl_string_list_has(&metrics->topics, topic))
        sl_string_list_add(&metrics->topics, sl_text(topic));
}

static void set_cause(sl_trouble *trouble, const char *cause) {
    if (trouble->cause == NULL)
        trouble->since_ms = sl_clock_ms();
    free(trouble->cause);
    trouble->cause =
        cause != NULL ? sl_bytes_dup((sl_bytes){cause, strnlen(cause, MAX_CAUSE_BYTES)}) : NULL;
}

void sl_metrics_set_trouble(sl_metrics *metrics, const char *sink, const char *cause) {
    if (metrics == NULL)
        return;
    SL_LOCKED(&metrics->monitor);
    set_cause(sink != NULL ? &sl_metrics_sink(metrics, sink)->trouble : &metrics->source_trouble,
              cause);
}

void sl_metrics_clear_troubles(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    set_cause(&metrics->source_trouble, NULL);
    SL_FOR_EACH (sink, &metrics->sinks)
        set_cause(&(*sink)->trouble, NULL);
}

static bool has_lasted(const sl_trouble *trouble, int64_t least_ms) {
    return trouble->cause != NULL && sl_clock_ms() - trouble->since_ms >= least_ms;
}

char *sl_metrics_troubles(sl_metrics *metrics, int64_t least_ms) {
    SL_LOCKED(&metrics->monitor);
    sl_buffer text = {0};
    if (has_lasted(&metrics->source_trouble, least_ms))
        sl_buffer_add(&text, sl_text(metrics->source_trouble.cause));
    SL_FOR_EACH (sink, &metrics->sinks)
        if (has_lasted(&(*sink)->trouble, least_ms))
            sl_buffer_printf(&text, "%ssink \"%s\": %s", text.size > 0 ? "; " : "", (*sink)->name,
                             (*sink)->trouble.cause);
    return text.size > 0 ? sl_buffer_text(&text) : NULL;
}

void sl_metrics_set_opening(sl_metrics *metrics, const char *what) {
    SL_LOCKED(&metrics->monitor);
    set_cause(&metrics->opening, what);
}

void sl_metrics_sample(sl_metrics *metrics) {
    SL_LOCKED(&metrics->monitor);
    int64_t now_ms = sl_clock_ms();
    double changes = (double)(metrics->changes_read - metrics->sampled_changes);
    metrics->rates[metrics->sample_count++ % SL_RATE_SAMPLES] =
        changes * 1000 / (double)SL_MAX(now_ms - metrics->sampled_ms, 1);
    metrics->sampled_changes = metrics->changes_read;
    metrics->sampled_ms = now_ms;
}

double sl_metrics_rate(const sl_metrics *metrics) {
    size_t count = SL_MIN(metrics->sample_count, SL_RATE_SAMPLES);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += metrics->rates[i];
    return count > 0 ? sum / (double)count : 0;
}

/* Tallies --------------------------------------------------------------------------------------*/

void sl_tally_add(sl_tally *tally, const sl_encoded_list *records) {
    SL_FOR_EACH (record, records) {
        while (SL_UNLIKELY(tally->tables.count <= record->table->index))
            *SL_PUSH(&tally->tables) = (sl_table_tally){0};
        sl_table_tally *table = &tally->tables.items[record->table->index];
        table->table = record->table;
        table->records++;
        table->bytes += record->value.size;
    }
    size_t stride = (records->count + STAMPS_PER_BATCH - 1) / STAMPS_PER_BATCH;
    for (size_t i = 0; i < records->count; i += stride) {
        if (tally->stamps.count < MAX_STAMPS)
            *SL_PUSH(&tally->stamps) = (sl_latency_sample){records->items[i].commit_time, 0};
        tally->stamps.items[tally->stamps.count - 1].records += SL_MIN(stride, records->count - i);
    }
}

static void add_latency(sl_sink_metrics *sink_metrics, int64_t ms, uint64_t records) {
    size_t bucket = 0;
    while (bucket < SL_LATENCY_BUCKETS && ms > sl_latency_bounds_ms[bucket])
        bucket++;
    sink_metrics->latencies[bucket] += records;
    sink_metrics->latency_seconds += (double)ms / 1000 * (double)records;
}

/* What is left of `amount` once it has paid as much of `debt` as it can. */
static uint64_t settle(uint64_t amount, uint64_t *debt) {
    uint64_t paid = SL_MIN(amount, *debt);
    *debt -= paid;
    return amount - paid;
}

void sl_tally_commit(sl_tally *tally, sl_metrics *metrics, const char *sink) {
    if (tally->stamps.count > 0) {
        sl_time now = sl_clock_wall();
        SL_LOCKED(&metrics->monitor);
        sl_sink_metrics *sink_metrics = sl_metrics_sink(metrics, sink);
        SL_FOR_EACH (table, &tally->tables) {
            if (table->table == NULL)
                continue;
            sl_count *count =
                count_named(&sink_metrics->tables, table->table->name, SL_MAX_METRIC_NAMES);
            count->records += settle(table->records, &count->refused_records);
            count->bytes += settle(table->bytes, &count->refused_bytes);
        }
        SL_FOR_EACH (stamp, &tally->stamps)
            add_latency(sink_metrics, SL_MAX(now - stamp->commit_time, 0) / SL_MILLISECOND,
                        stamp->records);
    }
    tally->tables.count = tally->stamps.count = 0;
}

void sl_tally_free(sl_tally *tally) {
    free(tally->tables.items);
    free(tally->stamps.items);
}
