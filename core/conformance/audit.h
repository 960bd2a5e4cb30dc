/* Compares what a sink reads back with what it was given. No I/O. Thread: one user. */
#pragma once

#include "conformance/sample_records.h"

typedef struct sl_expectation {
    uint32_t due;     /* Records before this serial must be there. */
    uint32_t allowed; /* Those from this serial on must not. */
    bool allows_repeats;
    bool is_mirrored;    /* A record is there only until its row's next one is. */
    const bool *refused; /* By serial. These need not be there. */
} sl_expectation;

/* Start with {.samples = ...}. */
typedef struct sl_audit {
    const sl_sample_records *samples;
    SL_VECTOR(uint32_t) arrivals; /* Serials. */
    uint32_t damaged_count, first_damaged;
    bool has_ids; /* Some record was visited by its id. */
} sl_audit;

void sl_audit_free(sl_audit *audit);

/* An sl_visitor for an sl_audit. It ignores other trials' records, and keeps at most 64 arrivals
 * for each sample. */
void sl_audit_visit(void *state, sl_bytes found);
/* Fails on records that are damaged, early, repeated, lost or out of their row's order; or on a
 * mirror's rows that are damaged, early, repeated, lost, stale or not deleted. */
SL_MUST_USE sl_status sl_audit_judge(const sl_audit *audit, sl_expectation expected, sl_error *err);
