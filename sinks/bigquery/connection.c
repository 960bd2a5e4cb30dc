#include "connection.h"

#include "base/protobuf.h"
#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"
#include "rpc/http/url.h"

/* Field numbers: of AppendRowsRequest, and of its ProtoData. */
enum { PROTO_ROWS = 4, WRITER_SCHEMA = 1, ROWS = 2 };

char *connection_routing(const char *field, const char *value) {
    sl_buffer routing = {0};
    sl_buffer_printf(&routing, "%s=", field);
    sl_url_add_segment(&routing, value);
    return sl_buffer_text(&routing);
}

static void begin(connection *self, request_kind request) {
    SL_ASSERT(!self->is_awaited);
    self->request = request;
    self->is_awaited = true;
    self->status = (sl_rpc_status){.code = GRPC_STATUS_OK};
    self->reply.size = 0;
    self->token_number = self->service->token_number;
}

static sl_call *start_call(connection *self, const char *method, const ProtobufCMessage *message,
                           const char *routing, const sl_call_handler *handler) {
    self->channels.endpoint = &self->service->endpoint;
    self->channels.is_compact = true;
    sl_rpc_request request = sl_google_service_request(self->service, method, message, routing);
    sl_call *call = sl_call_start(self->loop, &self->channels, &request, handler, self);
    sl_call_read(call);
    return call;
}

/* Appends --------------------------------------------------------------------------------------*/

static bool awaits_append(const connection *self) {
    return self->is_awaited && self->request == REQUEST_APPEND;
}

static void on_appended(void *context, sl_bytes reply) {
    connection *self = context;
    if (!awaits_append(self)) { /* It would be taken for the reply to the next request. */
        connection_end_appends(self);
        return;
    }
    sl_buffer_add(&self->reply, reply);
    self->is_awaited = false;
    sl_call_read(self->append);
}

/* BigQuery also closes a call that is idle, which is no failure. */
static void on_appends_closed(void *context, const sl_rpc_status *status) {
    connection *self = context;
    self->append = NULL;
    self->stream = NULL;
    if (!awaits_append(self))
        return;
    self->is_awaited = false;
    self->status = *status;
    if (status->code == GRPC_STATUS_OK)
        sl_rpc_status_set(&self->status, GRPC_STATUS_UNAVAILABLE,
                          SL_LITERAL("the call ended with no reply"));
}

void connection_end_appends(connection *self) {
    if (self->append != NULL)
        sl_call_abandon(self->append);
    self->append = NULL;
    self->stream = NULL;
}

static void open_appends(connection *self, const char *stream) {
    static const sl_call_handler handler = {on_appended, on_appends_closed};
    SL_AUTO_FREE char *routing = connection_routing("write_stream", stream);
    self->append = start_call(self, STORAGE_METHOD("AppendRows"), NULL, routing, &handler);
    self->append_token_number = self->service->token_number;
}

/* Adds the request's proto_rows up to the rows themselves. `schema` may be empty. */
static void add_rows_head(sl_buffer *out, sl_bytes schema, size_t rows_size) {
    SL_AUTO(sl_buffer_free) sl_buffer data = {0};
    if (schema.size > 0)
        sl_wire_add_bytes(&data, WRITER_SCHEMA, schema);
    sl_wire_add_length(&data, ROWS, rows_size);
    sl_wire_add_length(out, PROTO_ROWS, data.size + rows_size);
    sl_buffer_add(out, sl_buffer_bytes(&data));
}

void connection_append(connection *self, row_batch *batch, const write_stream *stream) {
    row_descriptor *descriptor = &batch->table->descriptor;
    const char *name = stream != NULL ? stream->name : batch->table->default_stream;
    /* A call keeps its token, and one that has been replaced is about to expire, or was refused. */
    if (self->append_token_number != self->service->token_number)
        connection_end_appends(self);
    bool is_described = self->stream == name && self->described_fields == descriptor->fields.count;
    begin(self, REQUEST_APPEND);
    /* Only default streams can share a call, or change their descriptor on one. */
    if (stream != NULL && !is_described)
        connection_end_appends(self);
    if (self->append == NULL)
        open_appends(self, name);
    self->stream = name;
    self->described_fields = descriptor->fields.count;

    Google__Protobuf__Int64Value offset = GOOGLE__PROTOBUF__INT64_VALUE__INIT;
    Google__Cloud__Bigquery__Storage__V1__AppendRowsRequest request =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__APPEND_ROWS_REQUEST__INIT;
    request.write_stream = (char *)name;
    request.default_missing_value_interpretation =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__APPEND_ROWS_REQUEST__MISSING_VALUE_INTERPRETATION__NULL_VALUE;
    if (stream != NULL) {
        offset.value = stream->rows;
        request.offset = &offset;
    }
    SL_AUTO(sl_buffer_free) sl_buffer head = {0};
    add_rows_head(&head, is_described ? (sl_bytes){0} : descriptor_packed(descriptor),
                  batch->wire.size);
    sl_bytes pieces[] = {sl_buffer_bytes(&head), sl_buffer_bytes(&batch->wire)};
    sl_call_send(self->append, &request.base, pieces, SL_COUNT(pieces));
}

/* Requests with calls of their own -------------------------------------------------------------*/

static void on_reply(void *context, sl_bytes reply) {
    connection *self = context;
    self->reply.size = 0;
    sl_buffer_add(&self->reply, reply);
    sl_call_read(self->unary);
}

static void on_unary_closed(void *context, const sl_rpc_status *status) {
    connection *self = context;
    self->unary = NULL;
    self->is_awaited = false;
    self->status = *status;
}

static const sl_call_handler unary_handler = {on_reply, on_unary_closed};

void connection_create_stream(connection *self, const destination_table *table) {
    Google__Cloud__Bigquery__Storage__V1__WriteStream stream =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__WRITE_STREAM__INIT;
    stream.type = GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__WRITE_STREAM__TYPE__BUFFERED;
    Google__Cloud__Bigquery__Storage__V1__CreateWriteStreamRequest request =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__CREATE_WRITE_STREAM_REQUEST__INIT;
    request.parent = table->path;
    request.write_stream = &stream;
    SL_AUTO_FREE char *routing = connection_routing("parent", table->path);
    begin(self, REQUEST_CREATE_STREAM);
    self->unary = start_call(self, STORAGE_METHOD("CreateWriteStream"), &request.base, routing,
                             &unary_handler);
}

void connection_flush(connection *self, const char *stream, int64_t rows) {
    Google__Protobuf__Int64Value last = GOOGLE__PROTOBUF__INT64_VALUE__INIT;
    last.value = rows - 1;
    Google__Cloud__Bigquery__Storage__V1__FlushRowsRequest request =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__FLUSH_ROWS_REQUEST__INIT;
    request.write_stream = (char *)stream;
    request.offset = &last;
    SL_AUTO_FREE char *routing = connection_routing("write_stream", stream);
    begin(self, REQUEST_FLUSH);
    self->unary =
        start_call(self, STORAGE_METHOD("FlushRows"), &request.base, routing, &unary_handler);
}

void connection_close(connection *self) {
    connection_end_appends(self);
    if (self->unary != NULL)
        sl_call_abandon(self->unary);
    self->unary = NULL;
    self->is_awaited = false;
    sl_channel_pool_free(&self->channels);
    sl_buffer_free(&self->reply);
}

void connection_give_up(connection *self, grpc_status_code code, const char *reason) {
    connection_close(self);
    sl_rpc_status_set(&self->status, code, sl_text(reason));
}
