#include "spanner/stream/partition_list.h"

#include "spanner/client/failure.h"
#include "spanner/client/result_metadata.h"
#include "spanner/stream/decode_googlesql.h"
#include "spanner/stream/decode_postgresql.h"
#include "spanner/stream/opened_stream.h"

enum { MAX_QUERIES = 8 };

typedef struct listing {
    sl_dialect dialect;
    sl_googlesql_fields places;
    sl_decoder decoder;
    sl_string_list *tokens;
} listing;

static void listing_free(listing *self) {
    sl_decoder_free(&self->decoder);
}

static sl_status on_data(void *context, const sl_change_record *record, sl_error *err) {
    (void)context, (void)record;
    return sl_fail(err, SL_FATAL, "the initial query gave a change, and should name partitions");
}

static void on_heartbeat(void *context, sl_time time) {
    (void)context, (void)time;
}

static sl_status on_children(void *context, sl_time start, sl_children *children, sl_error *err) {
    listing *self = context;
    (void)start;
    if (self->tokens->count + children->count > (size_t)MAX_QUERIES * SL_MAX_CHILDREN)
        return sl_fail(err, SL_FATAL, "it names over %d partitions", SL_MAX_CHILDREN);
    SL_FOR_EACH (child, children)
        sl_string_list_add(self->tokens, sl_text(child->token));
    return SL_OK;
}

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    listing *self = context;
    return self->dialect == SL_DIALECT_POSTGRESQL
               ? SL_OK
               : sl_googlesql_fields_read(sl_result_metadata_row_type(metadata), &self->places,
                                          err);
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    listing *self = context;
    sl_value column = {.kind = SL_VALUE_INVALID};
    sl_row_next(&row, &column);
    return self->dialect == SL_DIALECT_POSTGRESQL
               ? sl_postgresql_decode(&self->decoder, column, err)
               : sl_googlesql_decode(&self->decoder, &self->places, column, err);
}

/* A dropped query can end with OK, so one answer may be short without a sign of it. */
static sl_status ask_until_agreed(sl_source *stream, const sl_statement *statement, listing *self,
                                  sl_error *err) {
    static const sl_result_handler rows = {on_metadata, on_row};
    size_t most = 0;
    for (int i = 0; i < MAX_QUERIES; i++) {
        size_t before = self->tokens->count;
        sl_rpc_status status;
        SL_TRY(sl_spanner_run(stream->client, statement, &rows, self, &status, err));
        if (status.code != GRPC_STATUS_OK)
            return sl_spanner_fail(&status, err);
        size_t named = self->tokens->count - before;
        if (named > 0 && named == most)
            return SL_OK;
        most = SL_MAX(most, named);
    }
    return sl_fail(err, SL_RETRY, "no two of %d answers named them all; try again", MAX_QUERIES);
}

bool sl_stream_orders_partitions(const sl_source *stream) {
    return !stream->info.has_mutable_key_ranges && !stream->info.has_function_per_placement;
}

sl_status sl_stream_partitions_at(sl_source *stream, sl_time time, sl_string_list *tokens,
                                  sl_error *err) {
    static const sl_stream_handler records = {
        .data = on_data, .heartbeat = on_heartbeat, .children = on_children};
    SL_ASSERT(sl_stream_orders_partitions(stream));
    SL_AUTO(listing_free)
    listing self = {.dialect = stream->dialect, .decoder.handler = &records, .tokens = tokens};
    self.decoder.context = &self;
    sl_partition_query query;
    sl_partition_query_init(&query, stream, 0, SL_ROOT_TOKEN, time, SL_TIME_MAX,
                            stream->config->heartbeat_ms);
    if (ask_until_agreed(stream, &query.statement, &self, err) != SL_OK)
        return sl_wrap(err, "list the partitions of change stream %s at %s", stream->info.name,
                       sl_time_format(time).text);
    return SL_OK;
}
