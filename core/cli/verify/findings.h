/* What verify has found of one sink, and how it is printed. Thread: one user at a time. */
#pragma once

#include <jansson.h>

#include "cli/verify/comparison.h"

enum { SL_KEYS_SHOWN = 5 }; /* Of each table and kind of difference. */

/* In the order of precedence for the exit status. */
typedef enum sl_verdict { SL_EQUAL, SL_DIFFERENT, SL_FAILED, SL_REFUSED } sl_verdict;

typedef struct sl_shown_key {
    sl_difference_kind kind;
    char *key;
    sl_string_list columns; /* Those that are unequal. */
} sl_shown_key;

typedef struct sl_table_findings {
    char *name;
    bool has_masked_key; /* In this sink or another. */
    uint64_t rows;       /* In the source. */
    uint64_t differences[SL_DIFFERENCE_KINDS];
    uint64_t by_design;     /* Rows that differ as the settings would have it. */
    uint64_t changed_since; /* Rows whose record of that time may have been compacted away. */
    SL_VECTOR(sl_shown_key) keys;
} sl_table_findings;

/* Start with the first two members, which it borrows. It owns the rest. */
typedef struct sl_findings {
    const char *connector, *sink;
    sl_verdict verdict;
    char *error;  /* Why it has failed or was refused. */
    sl_time time; /* 0 if none was chosen. */
    SL_VECTOR(sl_table_findings) tables;
    sl_string_list notes; /* Sentences that help to read the result. */

    bool keeps_keys;
    sl_spill keys; /* If so, those to repair, with the kind SL_ROW_DELETED if extra. */
    bool is_after_repair;
} sl_findings;

void sl_findings_free(sl_findings *findings);

/* Adds a note, unless it has that one. */
void sl_findings_note(sl_findings *findings, const char *format, ...) SL_PRINTF(2, 3);

static inline uint64_t sl_table_differences(const sl_table_findings *table) {
    return table->differences[SL_MISSING] + table->differences[SL_EXTRA] +
           table->differences[SL_UNEQUAL];
}

const char *sl_verdict_name(sl_verdict verdict);
/* Prints the tables and the notes, for people, on standard output. */
void sl_findings_print(const sl_findings *findings);
/* Owns: the caller. */
json_t *sl_findings_json(const sl_findings *findings);
