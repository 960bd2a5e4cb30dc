#include "spanner/service.h"

#include "base/timestamp.h"
#include "net/postpone.h"
#include "spanner/read.h"
#include "spanner/sql.h"
#include "stream/query.h"

#include <errno.h>
#include <stdlib.h>

enum { BEGIN_SESSION = 1, BEGIN_OPTIONS = 2 };

/* Those from EXECUTE_SQL on take a sim_request. */
typedef enum method {
    CREATE_SESSION,
    BATCH_CREATE_SESSIONS,
    GET_SESSION,
    DELETE_SESSION,
    BEGIN_TRANSACTION,
    EXECUTE_SQL,
    EXECUTE_STREAMING_SQL,
    READ,
    STREAMING_READ,
    UNKNOWN_METHOD,
} method;

static method find_method(sim_slice name) {
    static const char *const names[UNKNOWN_METHOD] = {
        [CREATE_SESSION] = "CreateSession",
        [BATCH_CREATE_SESSIONS] = "BatchCreateSessions",
        [GET_SESSION] = "GetSession",
        [DELETE_SESSION] = "DeleteSession",
        [BEGIN_TRANSACTION] = "BeginTransaction",
        [EXECUTE_SQL] = "ExecuteSql",
        [EXECUTE_STREAMING_SQL] = "ExecuteStreamingSql",
        [READ] = "Read",
        [STREAMING_READ] = "StreamingRead",
    };
    method found = 0;
    while (found < UNKNOWN_METHOD && !slice_equals(name, names[found]))
        found++;
    return found;
}

bool service_has_method(sim_slice name) {
    return find_method(name) != UNKNOWN_METHOD;
}

static bool begin_transaction(sim_simulator *simulator, sim_call *call, sim_slice request,
                              sim_status *status) {
    sim_transaction transaction;
    if (!sessions_find(&simulator->sessions, call, pb_find(request, BEGIN_SESSION).bytes, status) ||
        !transaction_begin(&transaction, pb_find(request, BEGIN_OPTIONS).bytes, status) ||
        !transaction_check_age(&transaction, &simulator->options, status))
        return false;
    transaction_write(call_begin_message(call), &transaction);
    call_end_message(call);
    return true;
}

static sim_slice method_name(const sim_call *call) {
    sim_slice name = slice_of(call_path(call));
    slice_skip_folded(&name, "/google.spanner.v1.Spanner/");
    return name;
}

static bool read_request(sim_request *out, sim_simulator *simulator, sim_call *call,
                         sim_slice message, sim_status *status) {
    method called = find_method(method_name(call));
    *out =
        (sim_request){.message = message,
                      .is_read = called == READ || called == STREAMING_READ,
                      .is_streaming = called == EXECUTE_STREAMING_SQL || called == STREAMING_READ};
    return request_read(out, &simulator->sessions, call, status);
}

static sim_request_handler serve;

/* Returns whether something has taken the call over. */
static bool query_or_read(sim_simulator *simulator, sim_call *call, sim_slice message,
                          sim_status *status) {
    sim_request request;
    if (!read_request(&request, simulator, call, message, status))
        return false;
    if (!request.is_read &&
        arguments_mention_stream(request.sql, is_postgresql(&simulator->options)))
        return query_start(simulator, call, &request, status);
    if (!transaction_check_age(&request.transaction, &simulator->options, status))
        return false;

    /* As in Spanner, a read in the future waits for its time. */
    int64_t read_us = request.transaction.read_us;
    if (read_us > clock_now()) {
        call_postpone(call, message, simulator->loop, read_us, serve, simulator);
        return true;
    }
    /* The history's timer may be late. */
    if (simulator->history != NULL)
        history_advance(simulator->history, read_us);
    sim_position position;
    if (!reply_position(&position, simulator, &request, status))
        return false;
    sim_store *store = simulator->store;
    sim_row_source *source =
        request.is_read ? read_open(store, &simulator->schema, &request, position.read_us, status)
                        : sql_open(store, &simulator->schema, &request, position, status);
    return source != NULL && reply_start(simulator, call, &request, position, source, status);
}

static void serve(void *context, sim_call *call, sim_slice request) {
    sim_simulator *simulator = context;
    sim_sessions *sessions = &simulator->sessions;
    sim_status status = {.code = CODE_OK};
    switch (find_method(method_name(call))) {
    case CREATE_SESSION:
        sessions_create(sessions, call, request, &status);
        break;
    case BATCH_CREATE_SESSIONS:
        sessions_create_batch(sessions, call, request, &status);
        break;
    case GET_SESSION:
        sessions_get(sessions, call, request, &status);
        break;
    case DELETE_SESSION:
        sessions_delete(sessions, call, request, &status);
        break;
    case BEGIN_TRANSACTION:
        begin_transaction(simulator, call, request, &status);
        break;
    case EXECUTE_SQL:
    case EXECUTE_STREAMING_SQL:
    case READ:
    case STREAMING_READ:
        if (query_or_read(simulator, call, request, &status))
            return;
        break;
    case UNKNOWN_METHOD:
        status_fail(&status, CODE_UNIMPLEMENTED, "spanline-sim does not serve %s.",
                    call_path(call));
        break;
    }
    call_finish(call, &status);
}

static void log_event(const sim_simulator *simulator, sim_call *call, const char *event) {
    FILE *log = simulator->query_log;
    if (log == NULL)
        return;
    json_t *notes = call_notes(call);
    json_object_set_new(notes, "event", json_string(event));
    json_object_set_new(notes, "time", json_string(timestamp_text(timestamp_at(clock_now())).text));
    if (json_dumpf(notes, log, JSON_COMPACT) != 0 || fputc('\n', log) == EOF || fflush(log) != 0)
        die(EXIT_FAILURE, "write %s: %s", simulator->options.query_log, strerror(errno));
}

static void suffer_fault(sim_simulator *simulator, sim_call *call, sim_slice message,
                         const sim_fault *fault) {
    /* The log should still say what was asked. */
    sim_request request;
    if (find_method(method_name(call)) >= EXECUTE_SQL)
        read_request(&request, simulator, call, message, &(sim_status){0});
    fault_note(fault, call);
    if (fault->action == FAULT_PAUSE)
        call_postpone(call, message, simulator->loop, fault_pause_end_us(fault), serve, simulator);
    else
        fault_end_call(fault, call, "");
}

static void on_request(void *context, sim_call *call, sim_slice request) {
    sim_simulator *simulator = context;
    sim_slice name = method_name(call);
    json_object_set_new(call_notes(call), "call",
                        json_integer((json_int_t)++simulator->call_count));
    json_object_set_new(call_notes(call), "method", json_stringn(name.data, name.size));

    const sim_fault *fault = faults_for_method(&simulator->faults, name, request);
    if (fault != NULL) {
        suffer_fault(simulator, call, request, fault);
    } else if (pb_is_well_formed(request)) {
        serve(simulator, call, request);
    } else {
        sim_status status;
        status_fail(&status, CODE_INTERNAL, "The request is not a protobuf message.");
        call_finish(call, &status);
    }
    log_event(simulator, call, "start");
}

static void on_end(void *context, sim_call *call, const char *outcome) {
    json_object_set_new(call_notes(call), "outcome", json_string(outcome));
    log_event(context, call, "end");
}

sim_server_hooks service_hooks(sim_simulator *simulator) {
    return (sim_server_hooks){.on_request = on_request, .on_end = on_end, .context = simulator};
}
