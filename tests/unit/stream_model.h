/* A random change stream, and Spanner's side of a query on it. Times are few ticks apart, so
 * that records, partition ends and the ends of bounded reads often coincide. */
#pragma once

#include "model/progress_event.h"

enum { MAX_KEYS = 6, TABLE_COUNT = 3, MAX_PARTITIONS = 96, MAX_RECORDS = 128, MAX_EVENTS = 256 };

/* A bit for each key. */
typedef unsigned key_set;

typedef struct model_table {
    key_set keys;
    sl_time added, dropped; /* The stream has it from the one until just before the other. */
} model_table;

/* What a key holds at some time. */
typedef struct model_row {
    size_t version; /* How many changes it has had since the connector's start. */
    bool exists;
} model_row;

typedef struct model_partition {
    char token[8];
    size_t first_key, end_key;
    sl_time start, end; /* SL_TIME_MAX if it never ends. */
    SL_VECTOR(size_t) parents, children;
} model_partition;

typedef struct model_record {
    sl_time time;
    size_t key, partition;
    size_t events_before;
    size_t rank; /* Among its key's records that the connector is to deliver. */
    bool deletes;
    sl_identity identity;
} model_record;

/* A start record if it announces a partition, otherwise an event record. 0 stands for none. */
typedef struct model_event {
    sl_time time;
    size_t partition, announced, destination, sources[2];
} model_event;

typedef struct model_stream {
    bool is_mutable;
    size_t key_count;
    sl_time start;   /* Where the connector begins. */
    sl_time horizon; /* After all records and partition ends. */
    sl_time tick;
    /* A live stream gives nothing later than `now`, which its user moves on. Any other is all in
     * the past, and its heartbeats stop just past the horizon. */
    bool is_live;
    sl_time now;
    bool has_snapshot; /* The connector begins with one, at the tick just before its start. */
    model_table tables[TABLE_COUNT];
    key_set first_rows;                         /* Those that exist before any record. */
    model_partition partitions[MAX_PARTITIONS]; /* The first stands for the initial query. */
    size_t partition_count;
    model_record records[MAX_RECORDS]; /* In commit order. */
    size_t record_count;
    model_event events[MAX_EVENTS]; /* In order. */
    size_t event_count;
} model_stream;

void model_stream_generate(model_stream *stream, bool is_mutable, bool is_live);
void model_stream_free(model_stream *stream);
const model_partition *model_stream_find(const model_stream *stream, const char *token);
size_t model_stream_table_of(const model_stream *stream, size_t key);
model_row model_stream_row(const model_stream *stream, size_t key, sl_time time);

static inline bool model_table_is_watched(const model_table *table, sl_time time) {
    return table->added <= time && time < table->dropped;
}

typedef struct model_query {
    const model_stream *stream;
    const model_partition *partition;
    sl_time reached, end;
    bool sent[MAX_RECORDS];
    size_t children_sent, next_event;
    bool end_sent;
} model_query;

typedef struct model_reply {
    enum { REPLY_RECORD, REPLY_HEARTBEAT, REPLY_CHILDREN, REPLY_EVENT, REPLY_END, REPLY_OK } kind;
    sl_time time;
    const model_record *record;
    const model_event *event;
    sl_children children; /* The caller's to free. */
} model_reply;

/* Fails the test where Spanner would refuse the query. */
model_query model_query_begin(const model_stream *stream, const model_partition *partition,
                              sl_time start, sl_time end);
/* Records of one time come in any order that keeps each key's, and its place among the events. */
model_reply model_query_next(model_query *query);
