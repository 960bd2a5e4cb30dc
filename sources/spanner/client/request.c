#include "spanner/client/request.h"

#include <math.h>
#include <stdio.h>

#include "base/text/percent.h"

#define SERVICE "/google.spanner.v1.Spanner/"

static void address(sl_spanner_request *request, const sl_spanner_config *config,
                    const char *parameter, const char *resource) {
    sl_buffer_reserve(&request->routing, 2 * strlen(resource)); /* Usually enough. */
    sl_buffer_add(&request->routing, sl_text(parameter));
    sl_buffer_add_char(&request->routing, '=');
    sl_percent_encode(&request->routing, sl_text(resource), sl_is_unreserved);
    request->rpc.headers[0] = (sl_rpc_header){"google-cloud-resource-prefix", config->database};
    request->rpc.headers[1] =
        (sl_rpc_header){"x-goog-request-params", sl_buffer_text(&request->routing)};
}

void sl_spanner_request_session(sl_spanner_request *request, const sl_spanner_config *config) {
    Google__Spanner__V1__Session *session = &request->create.session;
    google__spanner__v1__session__init(session);
    session->multiplexed = true;
    if (config->role != NULL)
        session->creator_role = (char *)config->role;

    Google__Spanner__V1__CreateSessionRequest *message = &request->create.message;
    google__spanner__v1__create_session_request__init(message);
    message->database = (char *)config->database;
    message->session = session;

    request->rpc = (sl_rpc_request){.method = SERVICE "CreateSession", .message = &message->base};
    request->permission = "spanner.sessions.create";
    address(request, config, "database", config->database);
}

static Google__Spanner__V1__TransactionSelector *single_use(sl_spanner_request *request,
                                                            const sl_statement *statement) {
    sl_time read_time = statement->read_time;
    Google__Spanner__V1__TransactionOptions__ReadOnly *read_only = &request->query.read_only;
    google__spanner__v1__transaction_options__read_only__init(read_only);
    read_only->timestamp_bound_case =
        GOOGLE__SPANNER__V1__TRANSACTION_OPTIONS__READ_ONLY__TIMESTAMP_BOUND_STRONG;
    read_only->strong = true;
    if (read_time != 0) {
        google__protobuf__timestamp__init(&request->query.read_time);
        request->query.read_time.seconds = sl_time_to_timestamp(read_time).seconds;
        request->query.read_time.nanos = sl_time_to_timestamp(read_time).nanos;
        read_only->timestamp_bound_case =
            GOOGLE__SPANNER__V1__TRANSACTION_OPTIONS__READ_ONLY__TIMESTAMP_BOUND_READ_TIMESTAMP;
        read_only->read_timestamp = &request->query.read_time;
    } else if (statement->staleness_ms != 0) {
        google__protobuf__duration__init(&request->query.staleness);
        request->query.staleness.seconds = statement->staleness_ms / 1000;
        request->query.staleness.nanos = (int32_t)(statement->staleness_ms % 1000 * SL_MILLISECOND);
        read_only->timestamp_bound_case =
            GOOGLE__SPANNER__V1__TRANSACTION_OPTIONS__READ_ONLY__TIMESTAMP_BOUND_EXACT_STALENESS;
        read_only->exact_staleness = &request->query.staleness;
    }
    read_only->return_read_timestamp = true;

    Google__Spanner__V1__TransactionOptions *transaction = &request->query.transaction;
    google__spanner__v1__transaction_options__init(transaction);
    transaction->mode_case = GOOGLE__SPANNER__V1__TRANSACTION_OPTIONS__MODE_READ_ONLY;
    transaction->read_only = read_only;

    Google__Spanner__V1__TransactionSelector *selector = &request->query.selector;
    google__spanner__v1__transaction_selector__init(selector);
    selector->selector_case = GOOGLE__SPANNER__V1__TRANSACTION_SELECTOR__SELECTOR_SINGLE_USE;
    selector->single_use = transaction;
    return selector;
}

static void bind_value(Google__Protobuf__Value *value, const sl_parameter *parameter) {
    google__protobuf__value__init(value);
    if (parameter->text == NULL) {
        value->kind_case = GOOGLE__PROTOBUF__VALUE__KIND_NULL_VALUE;
    } else if (parameter->type == SL_PARAMETER_BOOL) {
        value->kind_case = GOOGLE__PROTOBUF__VALUE__KIND_BOOL_VALUE;
        value->bool_value = strcmp(parameter->text, "true") == 0;
    } else if (parameter->type == SL_PARAMETER_FLOAT64 && isfinite(strtod(parameter->text, NULL))) {
        value->kind_case = GOOGLE__PROTOBUF__VALUE__KIND_NUMBER_VALUE;
        value->number_value = strtod(parameter->text, NULL);
    } else {
        value->kind_case = GOOGLE__PROTOBUF__VALUE__KIND_STRING_VALUE;
        value->string_value = (char *)parameter->text;
    }
}

static void bind_parameter(struct sl_bound_parameter *bound, const sl_statement *statement,
                           size_t index) {
    static const Google__Spanner__V1__TypeCode codes[] = {
        [SL_PARAMETER_STRING] = GOOGLE__SPANNER__V1__TYPE_CODE__STRING,
        [SL_PARAMETER_INT64] = GOOGLE__SPANNER__V1__TYPE_CODE__INT64,
        [SL_PARAMETER_TIMESTAMP] = GOOGLE__SPANNER__V1__TYPE_CODE__TIMESTAMP,
        [SL_PARAMETER_FLOAT64] = GOOGLE__SPANNER__V1__TYPE_CODE__FLOAT64,
        [SL_PARAMETER_BOOL] = GOOGLE__SPANNER__V1__TYPE_CODE__BOOL,
        [SL_PARAMETER_NUMERIC] = GOOGLE__SPANNER__V1__TYPE_CODE__NUMERIC,
        [SL_PARAMETER_PG_NUMERIC] = GOOGLE__SPANNER__V1__TYPE_CODE__NUMERIC};

    const sl_parameter *parameter = &statement->parameters[index];
    snprintf(bound->name, sizeof bound->name, "p%u", (uint8_t)index + 1u);
    char *name = parameter->name != NULL ? (char *)parameter->name : bound->name;
    bind_value(&bound->value, parameter);
    google__protobuf__struct__fields_entry__init(&bound->value_entry);
    bound->value_entry.key = name;
    bound->value_entry.value = &bound->value;

    google__spanner__v1__type__init(&bound->type);
    bound->type.code = codes[parameter->type];
    if (parameter->type == SL_PARAMETER_PG_NUMERIC)
        bound->type.type_annotation = GOOGLE__SPANNER__V1__TYPE_ANNOTATION_CODE__PG_NUMERIC;
    google__spanner__v1__execute_sql_request__param_types_entry__init(&bound->type_entry);
    bound->type_entry.key = name;
    bound->type_entry.value = &bound->type;
}

static void fill_sql(sl_spanner_request *request, const char *session,
                     const sl_statement *statement) {
    for (size_t i = 0; i < statement->parameter_count; i++) {
        bind_parameter(&request->query.parameters[i], statement, i);
        request->query.value_entries[i] = &request->query.parameters[i].value_entry;
        request->query.type_entries[i] = &request->query.parameters[i].type_entry;
    }
    google__protobuf__struct__init(&request->query.values);
    request->query.values.fields = request->query.value_entries;
    request->query.values.n_fields = statement->parameter_count;

    Google__Spanner__V1__ExecuteSqlRequest *message = &request->query.message;
    google__spanner__v1__execute_sql_request__init(message);
    message->session = (char *)session;
    message->transaction = single_use(request, statement);
    message->sql = (char *)statement->sql;
    message->params = &request->query.values;
    message->param_types = request->query.type_entries;
    message->n_param_types = statement->parameter_count;
    message->request_options = &request->query.options;

    request->rpc =
        (sl_rpc_request){.method = SERVICE "ExecuteStreamingSql", .message = &message->base};
    request->permission = "spanner.databases.select";
}

static void fill_key_read(sl_spanner_request *request, const char *session,
                          const sl_statement *statement) {
    Google__Spanner__V1__ReadRequest *message = &request->query.read;
    google__spanner__v1__read_request__init(message);
    message->session = (char *)session;
    message->transaction = single_use(request, statement);
    message->table = (char *)statement->key_read->table;
    message->columns = (char **)statement->key_read->columns.items;
    message->n_columns = statement->key_read->columns.count;
    message->limit = statement->key_read->limit;
    message->request_options = &request->query.options;

    request->rpc = (sl_rpc_request){.method = SERVICE "StreamingRead",
                                    .message = &message->base,
                                    .packed_fields = statement->key_read->key_set};
    request->permission = "spanner.databases.read";
}

void sl_spanner_request_query(sl_spanner_request *request, const sl_spanner_config *config,
                              const char *session, const sl_statement *statement) {
    Google__Spanner__V1__RequestOptions *options = &request->query.options;
    google__spanner__v1__request_options__init(options);
    options->priority =
        (Google__Spanner__V1__RequestOptions__Priority)(GOOGLE__SPANNER__V1__REQUEST_OPTIONS__PRIORITY__PRIORITY_LOW +
                                                        (statement->priority != NULL
                                                             ? *statement->priority
                                                             : config->priority));
    options->request_tag = "app=spanline";
    Google__Spanner__V1__DirectedReadOptions *directed =
        sl_directed_read_fill(&request->query.directed, &config->replicas);
    if (statement->key_read != NULL) {
        fill_key_read(request, session, statement);
        request->query.read.directed_read_options = directed;
    } else {
        fill_sql(request, session, statement);
        request->query.message.directed_read_options = directed;
    }
    address(request, config, "session", session);
}

void sl_spanner_request_authorize(sl_spanner_request *request, const sl_call_auth *auth) {
    request->rpc.headers[2] = (sl_rpc_header){"authorization", auth->authorization};
    request->rpc.headers[3] = (sl_rpc_header){"x-goog-user-project", auth->quota_project};
}

void sl_spanner_request_free(sl_spanner_request *request) {
    sl_buffer_free(&request->routing);
}
