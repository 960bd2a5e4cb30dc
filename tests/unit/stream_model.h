/* A random change stream, and Spanner's side of a query on it. Times are small numbers, so that
 * records, partition ends and the ends of bounded reads often coincide. */
#pragma once

#include "model/progress_event.h"

enum { MAX_KEYS = 6, MAX_PARTITIONS = 96, MAX_RECORDS = 128, MAX_EVENTS = 256 };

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
    sl_time horizon; /* After all records and partition ends. Heartbeats stop just past it. */
    model_partition partitions[MAX_PARTITIONS]; /* The first stands for the initial query. */
    size_t partition_count;
    model_record records[MAX_RECORDS]; /* In commit order. */
    size_t record_count;
    model_event events[MAX_EVENTS]; /* In order. */
    size_t event_count;
} model_stream;

void model_stream_generate(model_stream *stream, bool is_mutable);
void model_stream_free(model_stream *stream);
const model_partition *model_stream_find(const model_stream *stream, const char *token);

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
