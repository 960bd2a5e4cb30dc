/* Decides which of a table's open files takes a record, when records of several schemas interleave.
 *
 * Partitions are read at different times, but a schema holds for a stretch of commit time. So this
 * module cuts time into spans of one schema each, and the spans' files are numbered in that
 * order. A record joins a span only if every later one starts after its commit time. No later file
 * can then hold an earlier change to its row, and so name order gives each row's changes in order,
 * whatever the schemas are. The spans outlive their files, so a roll does not lose their order.
 * No I/O. Thread: one user. */
#pragma once

#include "base/bytes.h"

enum { SCHEMA_SPANS_MAX = 32 };

typedef struct schema_span {
    const sl_schema *schema;
    int64_t since_micros; /* None of its records is older. Never below the previous span's. */
    uint64_t last_used;   /* By the list's count of records. */
} schema_span;

/* A zeroed one is empty. */
typedef struct schema_spans {
    schema_span *spans; /* With no spare room: most tables have one, and tables may be many. */
    size_t count;
    uint64_t records, records_at_roll;
} schema_spans;

void schema_spans_free(schema_spans *list);

typedef struct placement {
    size_t span;
    bool spans_moved; /* The open files no longer match the spans, and must be sealed first. */
} placement;

/* The slow part of schema_spans_place. */
placement schema_spans_search(schema_spans *list, const sl_schema *schema, int64_t micros);

/* Adds a span if the record fits none. One that is added at the end moves no other. */
static inline placement schema_spans_place(schema_spans *list, const sl_schema *schema,
                                           int64_t micros) {
    if (SL_LIKELY(list->count > 0)) {
        schema_span *last = &list->spans[list->count - 1];
        if (SL_LIKELY(last->schema == schema && last->since_micros <= micros)) {
            last->last_used = ++list->records;
            return (placement){.span = list->count - 1};
        }
    }
    return schema_spans_search(list, schema, micros);
}

/* Forgets the oldest spans, if they took nothing since the last roll: every partition has left
 * them. Only while no file is open. */
void schema_spans_roll(schema_spans *list);
