/* In commit order, the changes of one commit time share a Kafka transaction. These rules tell when
 * they are too many for its timeout, as opposed to when the brokers were out for a while.
 * No I/O. Thread: one user. */
#pragma once

#include "spanline/sink.h"

/* What a Kafka transaction has been given. Zeroed, nothing. */
typedef struct transaction_load {
    size_t write_count;  /* Of those that had changes. */
    bool is_writing;     /* The present write has had one. */
    int64_t last_micros; /* Of the latest change. */
    bool is_divisible;   /* A write ended where a commit could have, and another followed. */

    /* The largest of Spanner's transactions in it. */
    char largest_id[128];
    uint64_t largest_count;
    int64_t largest_micros;
} transaction_load;

/* Call them for each record of a write, and after its last. */
void overrun_note_record(transaction_load *load, const sl_record *record);
void overrun_end_write(transaction_load *load);

/* The times of a Kafka transaction that has failed. */
typedef struct transaction_times {
    int64_t began_ms, failed_ms, timeout_ms;
    int64_t worked_ms; /* When the brokers last stored a record, or held the sink to a quota. */
} transaction_times;

/* How often one commit time has outlasted the timeout. It lasts from one attempt to the next. */
typedef struct overrun_count {
    int64_t commit_micros;
    int attempts;
} overrun_count;

/* An outage that ends late in a transaction looks the same, but does not recur at one place. */
enum { OVERRUN_MAX_ATTEMPTS = 3 };

/* Counts the failure if it is an overrun. True, and the count starts anew, if trying again cannot
 * help. */
bool overrun_note_failure(overrun_count *count, const transaction_load *load,
                          transaction_times times);
