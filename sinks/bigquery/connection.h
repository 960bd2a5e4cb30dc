/* One connection to the Storage Write API, with one request in flight. Its AppendRows call stays
 * open from request to request. It only notes what comes back, for its user to act on once the loop
 * has run. Thread: the loop's. */
#pragma once

#include "batch.h"
#include "rules/error_class.h"

/* Start with the first two members, which must outlive it. It must not be moved. */
typedef struct connection {
    sl_loop *loop;
    sl_google_service *service;

    /* Of the latest request. */
    request_kind request;
    bool is_awaited;       /* It has no outcome yet. */
    sl_rpc_status status;  /* How its call ended, or OK. */
    sl_buffer reply;       /* If the status is OK. */
    uint64_t token_number; /* Of the token that it went with. */

    sl_channel_pool channels; /* Its own, so that it shares no socket. */
    sl_call *unary, *append;  /* NULL unless open. */
    uint64_t append_token_number;
    const char *stream;      /* What `append` last wrote to; NULL while that is closed. */
    size_t described_fields; /* The version of the descriptor that it sent for that. */
} connection;

/* Each of these starts a request, with the service's present token. */

/* `stream` is NULL for the table's default stream. */
void connection_append(connection *self, row_batch *batch, const write_stream *stream);
void connection_create_stream(connection *self, const destination_table *table);
/* Makes the stream's first `rows` visible. */
void connection_flush(connection *self, const char *stream, int64_t rows);

/* Ends the wait for the latest request, with this status, and drops the socket. */
void connection_give_up(connection *self, grpc_status_code code, const char *reason);
/* The next append starts a new call. */
void connection_end_appends(connection *self);
/* Cancels what is in flight, and drops the socket. It can be used again afterwards. */
void connection_close(connection *self);

/* The value of the header x-goog-request-params. Owns: the caller. */
char *connection_routing(const char *field, const char *value);
#define STORAGE_METHOD(name) "/google.cloud.bigquery.storage.v1.BigQueryWrite/" name
