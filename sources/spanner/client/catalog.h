/* What INFORMATION_SCHEMA says of a database and a change stream. Thread: the client's. */
#pragma once

#include "base/text/timestamp.h"
#include "model/table.h"
#include "spanner/client/client.h"
#include "spanner/client/options.h"

typedef enum sl_dialect { SL_DIALECT_GOOGLESQL, SL_DIALECT_POSTGRESQL } sl_dialect;

typedef struct sl_database_info {
    sl_dialect dialect;
    int64_t version_retention_ms;
    sl_time now; /* By Spanner's clock, when it answered. */
} sl_database_info;

typedef struct sl_stream_info {
    char name[129]; /* As the catalogue spells it. */
    bool has_mutable_key_ranges, has_function_per_placement;
    sl_live_options options;
    sl_time read_time;
} sl_stream_info;

SL_MUST_USE sl_status sl_catalog_database(sl_spanner *client, sl_database_info *info,
                                          sl_error *err);

/* Where to ask about one stream's tables. All that it points to outlives it. */
typedef struct sl_stream_catalog {
    sl_spanner *client;
    sl_dialect dialect;
    const char *stream;
    int32_t priority; /* Index into sl_spanner_priorities. */
} sl_stream_catalog;

/* Whether the database no longer has, or never had, its versions of that time. */
SL_MUST_USE sl_status sl_catalog_is_too_old(sl_spanner *client, sl_time time, bool *is_too_old,
                                            sl_error *err);

/* The tables that a stream watches, with the columns that its records can have. A database role
 * sees only those that it has privileges on. */
typedef struct sl_watched_tables {
    sl_table_list tables;
    sl_time read_time;
    bool too_old; /* The time is past version retention, and there are no tables. */
} sl_watched_tables;

/* As of `time`, or of now if that is 0. Fills a zeroed *watched, whose tables the caller frees, on
 * failure too. */
SL_MUST_USE sl_status sl_catalog_tables(const sl_stream_catalog *catalog, sl_time time,
                                        sl_watched_tables *watched, sl_error *err);

/* A table in a stream's FOR clause, or one of the columns that it lists there. */
typedef struct sl_watch_item {
    char *table;
    char *column; /* Empty where it lists none. */
    bool has_all_columns;
} sl_watch_item;

/* A role that may read the stream sees all of this, whatever tables it may see. A stream that is
 * suspended is not for all, and has no items. */
typedef struct sl_watch_clause {
    bool is_for_all;
    SL_VECTOR(sl_watch_item) items;
} sl_watch_clause;

/* As of `time`. Fills a zeroed *clause, which stays so if that is past version retention. */
SL_MUST_USE sl_status sl_catalog_watch_clause(const sl_stream_catalog *catalog, sl_time time,
                                              sl_watch_clause *clause, sl_error *err);
void sl_watch_clause_free(sl_watch_clause *clause);

/* Adds the bare names of the tables in which a column of this name takes commit timestamps. */
SL_MUST_USE sl_status sl_catalog_commit_timestamp_tables(sl_spanner *client, sl_dialect dialect,
                                                         const char *column, sl_string_list *tables,
                                                         sl_error *err);
/* `name` is matched without regard to case, and must fit info->name. */
SL_MUST_USE sl_status sl_catalog_stream(sl_spanner *client, sl_dialect dialect, const char *name,
                                        sl_stream_info *info, sl_error *err);

/* Fills an empty list with the names of the read functions of a stream that has one for each
 * placement. Fails if it finds too few, as when a role may not call them all. */
SL_MUST_USE sl_status sl_catalog_placement_functions(const sl_stream_catalog *catalog,
                                                     const char *prefix, sl_string_list *functions,
                                                     sl_time *read_time, sl_error *err);

/* Asks again for a stream's options, without waiting for the answer. */
typedef struct sl_stream_refresh sl_stream_refresh;

/* The client must outlive it. */
sl_stream_refresh *sl_stream_refresh_start(sl_spanner *client, sl_dialect dialect,
                                           const char *name);
/* Waits for a few milliseconds at most. Once *is_over, it has failed or has updated *info. */
SL_MUST_USE sl_status sl_stream_refresh_poll(sl_stream_refresh *refresh, sl_stream_info *info,
                                             bool *is_over, sl_error *err);
/* Cancels it if need be, and sets *refresh to NULL. Accepts NULL there. */
void sl_stream_refresh_free(sl_stream_refresh **refresh);
