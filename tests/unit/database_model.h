/* The tables under a model stream: Spanner's side of a chunk, and the source, the settings and the
 * store that copy_planning.h needs. */
#pragma once

#include "engine/queue/table_routes.h"
#include "engine/recovery/startup.h"
#include "stream_model.h"

typedef struct model_database {
    sl_store store; /* Has only the request. */
    const model_stream *stream;
    int64_t retention_ms;
    sl_column key_columns[TABLE_COUNT];
    char keys[MAX_KEYS][16];
    sl_buffer bounds[MAX_KEYS];

    /* The connector's settings. */
    sl_time end;
    bool backfills_by_itself;
    sl_string_list sinks_without_second_table;

    uint64_t request_id;
    char *request;
} model_database;

/* The stream must outlive it. */
void model_database_init(model_database *database, const model_stream *stream);
void model_database_free(model_database *database);

const sl_table *model_database_table(const model_database *database, size_t key);
/* The keys that are pending in any copy, and those that are in a snapshot. */
key_set model_database_pending(const model_database *database, const sl_copies *copies);
key_set model_database_in_snapshot(const model_database *database, const sl_copies *copies);

typedef enum model_chunk_reply {
    CHUNK_ROW,     /* That of *key, or a repair's DELETE for it. */
    CHUNK_NO_MORE, /* The rest of the range has no rows. */
    CHUNK_RETURNED,
} model_chunk_reply;

/* Takes one step through the chunk, as chunk_reader.c would. It may prove unreadable at any. */
model_chunk_reply model_database_read(const model_database *database, sl_chunk *chunk, size_t *key);

/* Stores a request to cancel, or one for random tables or keys. Gives the keys that it asks for. */
key_set model_database_request(model_database *database, bool cancels, const sl_string_list *sinks);
/* Runs sl_copy_planning_run, with the startup's flags. */
sl_status model_database_plan(model_database *database, sl_startup startup, sl_resume_sinks *sinks,
                              sl_error *err);
