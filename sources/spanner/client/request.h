/* Spanner's requests, with their routing headers. No I/O. Thread: any. */
#pragma once

#include "google/spanner/v1/spanner.pb-c.h"
#include "rpc/grpc/call.h"
#include "spanner/client/access.h"
#include "spanner/client/config.h"
#include "spanner/client/statement.h"

/* `rpc` points into the rest, so a request must not be moved. It borrows what it was made from. */
typedef struct sl_spanner_request {
    sl_rpc_request rpc;
    const char *permission; /* What IAM asks of the caller. */
    sl_buffer routing;
    union {
        struct {
            Google__Spanner__V1__CreateSessionRequest message;
            Google__Spanner__V1__Session session;
        } create;
        struct {
            Google__Spanner__V1__ExecuteSqlRequest message;
            Google__Spanner__V1__ReadRequest read;
            Google__Protobuf__Timestamp read_time;
            Google__Protobuf__Duration staleness;
            Google__Spanner__V1__TransactionSelector selector;
            Google__Spanner__V1__TransactionOptions transaction;
            Google__Spanner__V1__TransactionOptions__ReadOnly read_only;
            Google__Spanner__V1__RequestOptions options;
            sl_directed_read directed;
            Google__Protobuf__Struct values;
            struct sl_bound_parameter {
                char name[8];
                Google__Protobuf__Value value;
                Google__Protobuf__Struct__FieldsEntry value_entry;
                Google__Spanner__V1__Type type;
                Google__Spanner__V1__ExecuteSqlRequest__ParamTypesEntry type_entry;
            } parameters[SL_STATEMENT_MAX_PARAMETERS];
            Google__Protobuf__Struct__FieldsEntry *value_entries[SL_STATEMENT_MAX_PARAMETERS];
            Google__Spanner__V1__ExecuteSqlRequest__ParamTypesEntry
                *type_entries[SL_STATEMENT_MAX_PARAMETERS];
        } query;
    };
} sl_spanner_request;

/* Each fills a zeroed request. */
void sl_spanner_request_session(sl_spanner_request *request, const sl_spanner_config *config);
void sl_spanner_request_query(sl_spanner_request *request, const sl_spanner_config *config,
                              const char *session, const sl_statement *statement);
/* Adds the credentials to a filled request. */
void sl_spanner_request_authorize(sl_spanner_request *request, const sl_call_auth *auth);
void sl_spanner_request_free(sl_spanner_request *request);
