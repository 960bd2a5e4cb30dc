#include "rpc/grpc/call.h"

#include <grpc/byte_buffer.h>

#include "rpc/grpc/loop.h"

enum { KEPT_FLATTENED_BYTES = 2 << 20 };

struct sl_call {
    sl_rpc_loop *loop;
    sl_channel *channel;
    grpc_call *grpc;
    const sl_call_handler *handler; /* NULL once closed or abandoned. */
    void *context;
    unsigned pending; /* Batches whose completion has not finished running. */

    sl_rpc_tag sent;
    grpc_byte_buffer *request;
    grpc_slice header_values[SL_RPC_MAX_HEADERS];
    size_t header_count;
    grpc_metadata_array reply_headers;

    /* Of a two-way call. gRPC takes one message at a time, and that is the first here. */
    sl_rpc_tag written;
    SL_VECTOR(grpc_byte_buffer *) outgoing;

    sl_rpc_tag received;
    grpc_byte_buffer *message;

    sl_rpc_tag ended;
    grpc_status_code code;
    grpc_slice details;
    grpc_metadata_array trailers;
};

static sl_bytes bytes_of(const grpc_slice *slice) {
    return (sl_bytes){(const char *)GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice)};
}

static void start_batch(sl_call *call, const grpc_op *ops, size_t count, sl_rpc_tag *tag) {
    call->pending++;
    SL_ASSERT(grpc_call_start_batch(call->grpc, ops, count, tag, NULL) == GRPC_CALL_OK);
}

static void free_if_done(sl_call *call) {
    if (call->handler != NULL || call->pending > 0)
        return;
    SL_FOR_EACH (unsent, &call->outgoing)
        grpc_byte_buffer_destroy(*unsent);
    free(call->outgoing.items);
    grpc_metadata_array_destroy(&call->reply_headers);
    grpc_metadata_array_destroy(&call->trailers);
    grpc_call_unref(call->grpc);
    call->loop->delay.urgent_calls -= !call->channel->allows_delay;
    sl_channel_release(call->channel);
    call->loop->calls--;
    free(call);
}

static void finish_batch(sl_call *call) {
    call->pending--;
    free_if_done(call);
}

/* A failure to send needs no handling here: it shows in the call's status. */
static void on_sent(void *owner) {
    sl_call *call = owner;
    if (call->request != NULL)
        grpc_byte_buffer_destroy(call->request);
    for (size_t i = 0; i < call->header_count; i++)
        grpc_slice_unref(call->header_values[i]);
    finish_batch(call);
}

static void write_first(sl_call *call) {
    grpc_op op = {.op = GRPC_OP_SEND_MESSAGE,
                  .data.send_message.send_message = call->outgoing.items[0]};
    start_batch(call, &op, 1, &call->written);
}

static void on_written(void *owner) {
    sl_call *call = owner;
    grpc_byte_buffer **outgoing = call->outgoing.items;
    grpc_byte_buffer_destroy(outgoing[0]);
    memmove(outgoing, outgoing + 1, --call->outgoing.count * sizeof(grpc_byte_buffer *));
    if (call->handler != NULL && call->outgoing.count > 0)
        write_first(call);
    finish_batch(call);
}

static void deliver(sl_call *call, const grpc_slice_buffer *slices) {
    call->channel->received_bytes += slices->length;
    if (call->channel->allows_delay)
        sl_poll_delay_count(&call->loop->delay, &call->channel->inflow, slices->length,
                            call->loop->now_ms);
    if (slices->count == 1) {
        call->handler->message(call->context, bytes_of(&slices->slices[0]));
        return;
    }
    sl_buffer *flattened = &call->loop->flattened;
    sl_buffer_reserve(flattened, slices->length);
    for (size_t i = 0; i < slices->count; i++)
        sl_buffer_add(flattened, bytes_of(&slices->slices[i]));
    call->handler->message(call->context, sl_buffer_bytes(flattened));
    sl_buffer_reset(flattened, KEPT_FLATTENED_BYTES);
}

/* The call's own status may be OK by now, and would hide that a message was left out. */
static void refuse_message(sl_call *call) {
    sl_rpc_status status;
    sl_rpc_status_set(&status, GRPC_STATUS_RESOURCE_EXHAUSTED, SL_LITERAL(SL_RPC_TOO_LARGE));
    const sl_call_handler *handler = call->handler;
    call->handler = NULL;
    grpc_call_cancel(call->grpc, NULL);
    handler->closed(call->context, &status);
}

static void on_received(void *owner) {
    sl_call *call = owner;
    grpc_byte_buffer *message = call->message;
    call->message = NULL;
    if (call->handler != NULL && message != NULL &&
        message->data.raw.slice_buffer.length > SL_RPC_MAX_MESSAGE_BYTES) {
        refuse_message(call);
    } else if (call->handler != NULL && message != NULL) {
        deliver(call, &message->data.raw.slice_buffer);
    } else if (call->handler != NULL) {
        /* Asked for only now, so that the status cannot overtake a message. */
        grpc_op op = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                      .data.recv_status_on_client = {.trailing_metadata = &call->trailers,
                                                     .status = &call->code,
                                                     .status_details = &call->details}};
        start_batch(call, &op, 1, &call->ended);
    }
    if (message != NULL)
        grpc_byte_buffer_destroy(message);
    finish_batch(call);
}

/* Poll delays would add up along a chain of calls. */
static void hurry_if_chained(const sl_call *call) {
    if (call->channel->has_chained_calls)
        sl_poll_delay_suspend(&call->loop->delay, call->loop->now_ms);
}

static void on_ended(void *owner) {
    sl_call *call = owner;
    sl_rpc_status status;
    sl_rpc_status_set(&status, call->code, bytes_of(&call->details));
    grpc_slice_unref(call->details);
    for (size_t i = 0; i < call->trailers.count; i++)
        sl_rpc_status_add_trailer(&status, bytes_of(&call->trailers.metadata[i].key),
                                  bytes_of(&call->trailers.metadata[i].value));

    const sl_call_handler *handler = call->handler;
    void *context = call->context;
    call->handler = NULL;
    hurry_if_chained(call);
    finish_batch(call);
    if (handler != NULL)
        handler->closed(context, &status);
}

static grpc_byte_buffer *pack(const ProtobufCMessage *message, const sl_bytes *more, size_t count) {
    size_t size = protobuf_c_message_get_packed_size(message);
    for (size_t i = 0; i < count; i++)
        size += more[i].size;
    grpc_slice slice = grpc_slice_malloc(size);
    uint8_t *at = GRPC_SLICE_START_PTR(slice);
    at += protobuf_c_message_pack(message, at);
    for (size_t i = 0; i < count; i++)
        if (more[i].size > 0)
            at = mempcpy(at, more[i].data, more[i].size);
    grpc_byte_buffer *packed = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return packed;
}

/* With a message, that is the only one. */
static void send_request(sl_call *call, const sl_rpc_request *request) {
    grpc_metadata headers[SL_RPC_MAX_HEADERS];
    for (size_t i = 0; i < SL_RPC_MAX_HEADERS; i++) {
        if (request->headers[i].value == NULL)
            continue;
        grpc_slice value = grpc_slice_from_copied_string(request->headers[i].value);
        call->header_values[call->header_count] = value;
        headers[call->header_count++] = (grpc_metadata){
            .key = grpc_slice_from_static_string(request->headers[i].key), .value = value};
    }
    if (request->message != NULL)
        call->request = pack(request->message, &request->packed_fields, 1);
    grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA,
         .data.send_initial_metadata = {.count = call->header_count, .metadata = headers}},
        {.op = GRPC_OP_RECV_INITIAL_METADATA,
         .data.recv_initial_metadata.recv_initial_metadata = &call->reply_headers},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = call->request},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
    };
    start_batch(call, ops, request->message != NULL ? SL_COUNT(ops) : 2, &call->sent);
}

sl_call *sl_call_start(sl_loop *loop, sl_channel_pool *pool, const sl_rpc_request *request,
                       const sl_call_handler *handler, void *context) {
    sl_call *call = sl_alloc(sizeof *call);
    *call = (sl_call){.loop = sl_rpc_loop_of(loop),
                      .channel = sl_channel_acquire(pool),
                      .handler = handler,
                      .context = context,
                      .sent = {on_sent, call},
                      .written = {on_written, call},
                      .received = {on_received, call},
                      .ended = {on_ended, call}};
    call->loop->calls++;
    hurry_if_chained(call);
    call->loop->delay.urgent_calls += !call->channel->allows_delay;
    call->grpc = grpc_channel_create_call(call->channel->grpc, NULL, 0, call->loop->queue,
                                          grpc_slice_from_static_string(request->method), NULL,
                                          gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    send_request(call, request);
    return call;
}

void sl_call_send(sl_call *call, const ProtobufCMessage *message, const sl_bytes *packed_fields,
                  size_t piece_count) {
    SL_ASSERT(call->request == NULL);
    *SL_PUSH(&call->outgoing) = pack(message, packed_fields, piece_count);
    if (call->outgoing.count == 1)
        write_first(call);
}

/* It has been in memory since its socket was read, and has left the processor's cache. */
static void prefetch(const grpc_byte_buffer *message) {
    enum { LINE_BYTES = 64, MOST_BYTES = 2048 };
    const grpc_slice_buffer *slices = &message->data.raw.slice_buffer;
    sl_bytes first = slices->count > 0 ? bytes_of(&slices->slices[0]) : (sl_bytes){0};
    for (size_t at = 0; at < SL_MIN(first.size, MOST_BYTES); at += LINE_BYTES)
        __builtin_prefetch(first.data + at, 0, 2);
}

/* In a backlog the message is usually there already. gRPC's cache for one completion then spares
 * the way through the queue, with its lock and its wake-up. */
static void start_receiving(void *owner) {
    sl_call *call = owner;
    sl_rpc_loop *loop = call->loop;
    if (loop->ready.count < SL_RPC_EVENTS_AT_ONCE)
        grpc_completion_queue_thread_local_cache_init(loop->queue);
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &call->message};
    start_batch(call, &op, 1, &call->received);
    void *tag;
    if (grpc_completion_queue_thread_local_cache_flush(loop->queue, &tag, &(int){0})) {
        *SL_PUSH(&loop->ready) = *(sl_rpc_tag *)tag;
        if (tag == &call->received && call->message != NULL)
            prefetch(call->message);
    }
    finish_batch(call);
}

void sl_call_read(sl_call *call) {
    call->pending++;
    *SL_PUSH(&call->loop->deferred) = (sl_rpc_tag){start_receiving, call};
}

void sl_call_abandon(sl_call *call) {
    call->handler = NULL;
    grpc_call_cancel(call->grpc, NULL);
    free_if_done(call);
}

sl_channel *sl_call_channel(const sl_call *call) {
    return call->channel;
}
