/* What it costs just to receive with gRPC core: one thread, the same queries as spanline's, and
 * every message dropped unread. Prints the number of messages and their bytes. */
#include <getopt.h>
#include <grpc/byte_buffer.h>
#include <grpc/grpc_security.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <threads.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "rpc/grpc/loop.h"
#include "spanner/client/request.h"

static const char usage[] =
    "Usage: floor [OPTION]... ADDRESS DATABASE SQL START END CONNECTIONS <tokens\n"
    "  END is a time, or \"none\" to read until SIGTERM\n"
    "  --ca-file PEM           Use TLS, and trust this authority\n"
    "  --default-flow-control  Let gRPC size its windows, in place of 64 KiB for each call\n"
    "  --heartbeat-ms N        The queries' heartbeat interval (default 2000)\n"
    "  --tuned                 Receive through spanline's own layer over gRPC\n";

typedef struct settings {
    const char *address, *database, *sql, *start, *heartbeat_ms;
    const char *end;    /* NULL for none. */
    const char *ca_pem; /* NULL for plaintext. */
    int64_t connections;
    bool default_flow_control, is_tuned;
} settings;

typedef struct partition {
    grpc_call *call;
    grpc_metadata_array headers, trailers;
    grpc_byte_buffer *message;
    bool awaits_status;
    grpc_status_code status;
    grpc_slice status_text;
} partition;

static atomic_size_t message_count, byte_count;

static _Noreturn void exit_with_usage(void) {
    fputs(usage, stderr);
    exit(2);
}

static const char *read_authority(const char *path) {
    static sl_buffer pem;
    sl_error err;
    if (sl_read_file(path, 1 << 20, &pem, &err) != SL_OK) {
        fprintf(stderr, "floor: %s\n", err.message);
        exit(2);
    }
    return sl_buffer_text(&pem);
}

static settings parse_arguments(int argc, char **argv) {
    enum { CA_FILE, DEFAULT_FLOW_CONTROL, HEARTBEAT_MS, TUNED };
    static const struct option options[] = {
        {"ca-file", required_argument, NULL, CA_FILE},
        {"default-flow-control", no_argument, NULL, DEFAULT_FLOW_CONTROL},
        {"heartbeat-ms", required_argument, NULL, HEARTBEAT_MS},
        {"tuned", no_argument, NULL, TUNED},
        {0},
    };
    settings given = {.heartbeat_ms = "2000"};
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        if (option == CA_FILE)
            given.ca_pem = read_authority(optarg);
        else if (option == DEFAULT_FLOW_CONTROL)
            given.default_flow_control = true;
        else if (option == HEARTBEAT_MS)
            given.heartbeat_ms = optarg;
        else if (option == TUNED)
            given.is_tuned = true;
        else
            exit_with_usage();
    }
    enum { ADDRESS, DATABASE, SQL, START, END, CONNECTIONS, OPERAND_COUNT };
    char **operands = argv + optind;
    if (argc - optind != OPERAND_COUNT ||
        !sl_bytes_to_int64(sl_text(operands[CONNECTIONS]), &given.connections) ||
        given.connections < 1)
        exit_with_usage();
    given.address = operands[ADDRESS];
    given.database = operands[DATABASE];
    given.sql = operands[SQL];
    given.start = operands[START];
    given.end = strcmp(operands[END], "none") == 0 ? NULL : operands[END];
    return given;
}

/* Skips the exit handlers, which would run under gRPC's threads. */
static _Noreturn void report_and_exit(void) {
    printf("%zu %zu\n", atomic_load(&message_count), atomic_load(&byte_count));
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int await_signal(void *signals) {
    int received;
    SL_ASSERT(sigwait(signals, &received) == 0);
    report_and_exit();
}

/* Must come before gRPC starts its threads, which inherit the mask. */
static void report_on_sigterm(void) {
    static sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    SL_ASSERT(pthread_sigmask(SIG_BLOCK, &signals, NULL) == 0);
    thrd_t waiter;
    SL_ASSERT(thrd_create(&waiter, await_signal, &signals) == thrd_success);
}

static grpc_arg integer_argument(const char *key, int value) {
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)key, .value.integer = value};
}

/* Not spanline's channel, so that tuning spanline cannot move the floor. */
static grpc_channel *open_channel(const settings *given) {
    enum { FLOW_CONTROL_ARGUMENTS = 2 };
    grpc_arg arguments[] = {
        integer_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, INT32_MAX),
        /* Otherwise channels with equal arguments share one connection. */
        integer_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        integer_argument(GRPC_ARG_ENABLE_RETRIES, 0),
        /* Either could reach beyond loopback. */
        integer_argument(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        integer_argument(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        /* Flow control comes last, to be left off. */
        integer_argument(GRPC_ARG_HTTP2_BDP_PROBE, 0),
        integer_argument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64 << 10),
    };
    size_t count = SL_COUNT(arguments) - (given->default_flow_control ? FLOW_CONTROL_ARGUMENTS : 0);
    grpc_channel_credentials *credentials =
        given->ca_pem == NULL ? grpc_insecure_credentials_create()
                              : grpc_ssl_credentials_create(given->ca_pem, NULL, NULL, NULL);
    return grpc_channel_create(given->address, credentials, &(grpc_channel_args){count, arguments});
}

static void start_batch(grpc_call *call, const grpc_op *ops, size_t count, void *tag) {
    SL_ASSERT(grpc_call_start_batch(call, ops, count, tag, NULL) == GRPC_CALL_OK);
}

/* Sends the request, and asks for the first message. What it allocates lasts until the exit. */
static void start_call(partition *self, grpc_channel *channel, grpc_completion_queue *queue,
                       const sl_rpc_request *request) {
    grpc_slice packed = grpc_slice_malloc(protobuf_c_message_get_packed_size(request->message));
    protobuf_c_message_pack(request->message, GRPC_SLICE_START_PTR(packed));
    self->call = grpc_channel_create_call(channel, NULL, 0, queue,
                                          grpc_slice_from_static_string(request->method), NULL,
                                          gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE,
         .data.send_message.send_message = grpc_raw_byte_buffer_create(&packed, 1)},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA,
         .data.recv_initial_metadata.recv_initial_metadata = &self->headers},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &self->message},
    };
    start_batch(self->call, ops, SL_COUNT(ops), self);
}

static void ask_for_status(partition *self) {
    self->awaits_status = true;
    grpc_op op = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                  .data.recv_status_on_client = {.trailing_metadata = &self->trailers,
                                                 .status = &self->status,
                                                 .status_details = &self->status_text}};
    start_batch(self->call, &op, 1, self);
}

static _Noreturn void exit_with_status(grpc_status_code code, grpc_slice text) {
    fprintf(stderr, "floor: a call ended with status %d: %s\n", (int)code,
            grpc_slice_to_c_string(text));
    _Exit(EXIT_FAILURE);
}

static partition *next_event(grpc_completion_queue *queue) {
    return grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL).tag;
}

static const char *create_session(const settings *given, grpc_channel *channel,
                                  grpc_completion_queue *queue) {
    SL_AUTO(sl_spanner_request_free) sl_spanner_request request = {0};
    sl_spanner_request_session(&request, &(sl_spanner_config){.database = given->database});
    static partition reply;
    start_call(&reply, channel, queue, &request.rpc);
    if (next_event(queue)->message == NULL) {
        ask_for_status(&reply);
        next_event(queue);
        exit_with_status(reply.status, reply.status_text);
    }
    const grpc_slice_buffer *slices = &reply.message->data.raw.slice_buffer;
    SL_ASSERT(slices->count == 1);
    return google__spanner__v1__session__unpack(NULL, slices->length,
                                                GRPC_SLICE_START_PTR(slices->slices[0]))
        ->name;
}

/* The query for the next token on stdin, valid until the next call. NULL after the last. */
static const sl_rpc_request *next_query(const settings *given, const char *session) {
    static char token[4096];
    static sl_spanner_request request;
    if (scanf("%4095s", token) != 1)
        return NULL;
    sl_statement statement = {given->sql,
                              {{SL_PARAMETER_TIMESTAMP, .text = given->start},
                               {SL_PARAMETER_TIMESTAMP, .text = given->end},
                               {SL_PARAMETER_STRING, .text = token},
                               {SL_PARAMETER_INT64, .text = given->heartbeat_ms}},
                              .parameter_count = 4};
    sl_spanner_request_free(&request);
    request = (sl_spanner_request){0};
    sl_spanner_request_query(&request, &(sl_spanner_config){.database = given->database}, session,
                             &statement);
    return &request.rpc;
}

/* Returns their number. */
static size_t start_queries(const settings *given, grpc_completion_queue *queue) {
    SL_VECTOR(grpc_channel *) channels = {0};
    while (channels.count < (size_t)given->connections)
        *SL_PUSH(&channels) = open_channel(given);
    const char *session = create_session(given, channels.items[0], queue);
    size_t count = 0;
    for (const sl_rpc_request *query; (query = next_query(given, session)) != NULL; count++)
        start_call(sl_alloc(sizeof(partition)), channels.items[count % channels.count], queue,
                   query);
    return count;
}

static void drop_message(partition *self) {
    message_count++;
    byte_count += grpc_byte_buffer_length(self->message);
    grpc_byte_buffer_destroy(self->message);
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &self->message};
    start_batch(self->call, &op, 1, self);
}

static void receive_plainly(const settings *given) {
    grpc_init();
    grpc_completion_queue *queue = grpc_completion_queue_create_for_next(NULL);
    for (size_t running = start_queries(given, queue); running > 0;) {
        partition *self = next_event(queue);
        if (self->message != NULL)
            drop_message(self);
        else if (!self->awaits_status)
            ask_for_status(self);
        else if (self->status == GRPC_STATUS_OK)
            running--;
        else
            exit_with_status(self->status, self->status_text);
    }
}

/* With spanline's channels, poll delays and batching --------------------------------------------*/

static void on_message(void *call, sl_bytes message) {
    message_count++;
    byte_count += message.size;
    sl_call_read(*(sl_call **)call);
}

static void on_closed(void *call, const sl_rpc_status *status) {
    free(call);
    if (status->code != GRPC_STATUS_OK)
        exit_with_status(status->code, grpc_slice_from_copied_string(status->message));
}

static void receive_as_spanline(const settings *given) {
    static const sl_call_handler handler = {on_message, on_closed};
    sl_rpc_init();
    const char *session =
        create_session(given, open_channel(given), grpc_completion_queue_create_for_next(NULL));
    sl_endpoint endpoint = {
        .target = given->address, .plaintext = given->ca_pem == NULL, .ca_pem = given->ca_pem};
    sl_channel_pool pool = {.endpoint = &endpoint, .allows_delay = true};
    sl_loop *loop = sl_rpc_loop_new();
    for (const sl_rpc_request *query; (query = next_query(given, session)) != NULL;) {
        sl_call **call = sl_alloc(sizeof *call);
        *call = sl_call_start(loop, &pool, query, &handler, call);
        sl_call_read(*call);
    }
    while (sl_rpc_loop_of(loop)->calls > 0)
        loop->run(loop, SL_NEVER);
}

int main(int argc, char **argv) {
    const settings given = parse_arguments(argc, argv);
    if (given.end == NULL)
        report_on_sigterm();
    if (given.is_tuned)
        receive_as_spanline(&given);
    else
        receive_plainly(&given);
    report_and_exit();
}
