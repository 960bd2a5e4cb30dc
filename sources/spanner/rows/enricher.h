/* Gives records what sinks need of them beyond what the stream sent: their table's columns, and the
 * rest of their rows.
 *
 * It stands between a partition's read and its partition output, as a partition output itself. What
 * needs nothing, or only what is at hand, goes straight through. Otherwise the record waits in the
 * partition's queue, and so does all that follows it, so the order is kept while many look-ups are
 * under way. Thread: one reader thread. */
#pragma once

#include "spanner/rows/catalog_cache.h"
#include "spanner/rows/lookup.h"

/* Each partition may queue the first number of events. While a thread is short of look-ups to start
 * and memory is spare, its partitions may queue more, up to the second number in all. */
enum { SL_ENRICHER_PARTITION_QUEUED = 256, SL_ENRICHER_THREAD_QUEUED = 4096 };

typedef struct sl_enricher sl_enricher;

typedef struct sl_read_controls {
    void (*resume)(sl_read *read);
    void (*cancel)(sl_read *read); /* Frees it, without a call to its partition output. */
} sl_read_controls;

sl_enricher *sl_enricher_new(const sl_call_group *partition_calls, sl_catalog_cache *catalog);
/* Drops what is queued, without calling any partition output or read. Accepts NULL. */
void sl_enricher_free(sl_enricher *enricher);
/* Must run after each of the loop's runs. Gives the time of its next timer. */
int64_t sl_enricher_tick(sl_enricher *enricher, int64_t now_ms);

/* The partition output for `read` to use in place of `output`. */
sl_partition_output *sl_enricher_wrap(sl_enricher *enricher, sl_partition_output *output,
                                      sl_read *read, const sl_read_controls *controls);
