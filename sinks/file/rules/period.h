/* The stretch of commit time that one folder holds, and its names, in UTC. No I/O. */
#pragma once

#include "base/bytes.h"

typedef enum partitioning { BY_NOTHING, BY_DAY, BY_HOUR } partitioning;

/* By partitioning. Ends with NULL. */
extern const char *const partitioning_names[];

typedef struct time_period {
    int64_t start_micros, end_micros; /* The end is the next one's start. */
} time_period;

/* BY_NOTHING has one period, for all time. */
time_period period_of(partitioning by, int64_t micros);

static inline bool period_holds(time_period period, int64_t micros) {
    return micros >= period.start_micros && micros < period.end_micros;
}

/* "<table>", "<table>/ds=2026-01-02" or "<table>/ds=2026-01-02/hour=03". Owns: the caller. */
char *period_directory(const char *table_directory, time_period period);
/* Whether one component of a path is like those that period_directory adds. */
bool period_is_folder(sl_bytes name);

/* A day or an hour in one word: "2026-01-02" or "2026-01-02T03". Owns: the caller. */
char *period_name(time_period period);
SL_MUST_USE bool period_parse(const char *name, time_period *period);
