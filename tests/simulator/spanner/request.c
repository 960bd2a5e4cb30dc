#include "spanner/request.h"

#include "spanner/key_set.h"

#include <stdlib.h>

enum {
    REQUEST_SESSION = 1,
    REQUEST_TRANSACTION = 2,
    REQUEST_SQL = 3,
    REQUEST_PARAMS = 4,
    REQUEST_PARAM_TYPES = 5,
    REQUEST_RESUME_TOKEN = 6,
    READ_RESUME_TOKEN = 9,
    REQUEST_OPTIONS = 11,
    READ_DIRECTED = 14,
    REQUEST_DIRECTED = 15,
};
enum {
    DIRECTED_INCLUDE = 1,
    DIRECTED_EXCLUDE = 2,
    REPLICAS_SELECTION = 1,
    REPLICAS_NO_FAILOVER = 2
};
enum { SELECTION_LOCATION = 1, SELECTION_TYPE = 2 };
enum { OPTIONS_PRIORITY = 1, OPTIONS_REQUEST_TAG = 2 };
enum { STRUCT_FIELDS = 1, MAP_KEY = 1, MAP_VALUE = 2, TYPE_CODE = 1, TYPE_ANNOTATION = 4 };

static void note_read(json_t *notes, sim_slice message) {
    sim_slice table = pb_find(message, READ_TABLE).bytes;
    size_t key_count = key_set_count_keys(pb_find(message, READ_KEY_SET).bytes);
    uint64_t limit = pb_find(message, READ_LIMIT).integer;
    json_t *columns = json_array();
    for (sim_field field; pb_next(&message, &field);) {
        if (field.number == READ_COLUMNS)
            json_array_append_new(columns, json_stringn(field.bytes.data, field.bytes.size));
    }
    json_object_set_new(notes, "table", json_stringn(table.data, table.size));
    json_object_set_new(notes, "columns", columns);
    json_object_set_new(notes, "keys", json_integer((json_int_t)key_count));
    json_object_set_new(notes, "limit", json_integer((json_int_t)limit));
}

/* Owns: the caller has the reference. An array's elements are left out. */
static json_t *describe_value(sim_slice value) {
    sim_field member = {0};
    pb_next(&value, &member);
    double number = 0;
    memcpy(&number, &member.integer, sizeof number);
    switch (member.number) {
    case VALUE_STRING:
        return json_stringn(member.bytes.data, member.bytes.size);
    case VALUE_NUMBER:
        return json_real(number);
    case VALUE_BOOL:
        return json_boolean(member.integer != 0);
    case VALUE_LIST:
        return json_array();
    default:
        return json_null();
    }
}

static json_t *describe_type(sim_slice type) {
    return json_string(schema_type_name(pb_find(type, TYPE_CODE).integer));
}

static json_t *describe_map(sim_slice message, uint32_t map_field, json_t *describe(sim_slice)) {
    json_t *map = json_object();
    for (sim_field entry; pb_next(&message, &entry);) {
        if (entry.number != map_field)
            continue;
        sim_slice name = pb_find(entry.bytes, MAP_KEY).bytes;
        json_object_setn_new(map, name.data, name.size,
                             describe(pb_find(entry.bytes, MAP_VALUE).bytes));
    }
    return map;
}

static void note_query(json_t *notes, const sim_request *request) {
    sim_slice params = pb_find(request->message, REQUEST_PARAMS).bytes;
    json_object_set_new(notes, "sql", json_stringn(request->sql.data, request->sql.size));
    json_object_set_new(notes, "params", describe_map(params, STRUCT_FIELDS, describe_value));
    json_object_set_new(notes, "param_types",
                        describe_map(request->message, REQUEST_PARAM_TYPES, describe_type));
}

static void note_transaction(json_t *notes, const sim_request *request) {
    const sim_transaction *transaction = &request->transaction;
    json_object_set_new(notes, "bound", json_string(transaction->bound));
    if (transaction->staleness_us > 0)
        json_object_set_new(notes, "staleness_us", json_integer(transaction->staleness_us));
    if (request->is_read || !transaction->is_strong)
        json_object_set_new(notes, "read_timestamp",
                            json_string(timestamp_text(timestamp_at(transaction->read_us)).text));
}

/* Notes a list of directed reads, unless it is empty, as pairs of a location and a type. */
static void note_replicas(json_t *notes, const char *name, sim_slice replicas) {
    static const char *const types[] = {"", "READ_WRITE", "READ_ONLY"};
    if (replicas.size == 0)
        return;
    json_t *list = json_array();
    for (sim_field field; pb_next(&replicas, &field);) {
        if (field.number == REPLICAS_NO_FAILOVER)
            json_object_set_new(notes, "auto_failover_disabled", json_boolean(field.integer != 0));
        if (field.number != REPLICAS_SELECTION)
            continue;
        sim_slice location = pb_find(field.bytes, SELECTION_LOCATION).bytes;
        uint64_t type = pb_find(field.bytes, SELECTION_TYPE).integer;
        json_array_append_new(list,
                              json_pack("[s%,s]", location.data ? location.data : "", location.size,
                                        types[type < COUNT_OF(types) ? type : 0]));
    }
    json_object_set_new(notes, name, list);
}

static void note_request(json_t *notes, const sim_request *request) {
    static const char *const priorities[] = {"UNSPECIFIED", "LOW", "MEDIUM", "HIGH"};
    sim_slice options = pb_find(request->message, REQUEST_OPTIONS).bytes;
    uint64_t priority = pb_find(options, OPTIONS_PRIORITY).integer;
    sim_slice tag = pb_find(options, OPTIONS_REQUEST_TAG).bytes;
    if (request->is_read)
        note_read(notes, request->message);
    else
        note_query(notes, request);
    json_object_set_new(notes, "priority",
                        json_string(priorities[priority < COUNT_OF(priorities) ? priority : 0]));
    json_object_set_new(notes, "request_tag", json_stringn(tag.data ? tag.data : "", tag.size));
    sim_slice directed =
        pb_find(request->message, request->is_read ? READ_DIRECTED : REQUEST_DIRECTED).bytes;
    note_replicas(notes, "include_replicas", pb_find(directed, DIRECTED_INCLUDE).bytes);
    note_replicas(notes, "exclude_replicas", pb_find(directed, DIRECTED_EXCLUDE).bytes);
    json_object_set_new(notes, "resumed", json_boolean(request->resume_token.size > 0));
}

bool request_read(sim_request *request, sim_sessions *sessions, sim_call *call,
                  sim_status *status) {
    sim_slice message = request->message;
    bool is_read = request->is_read;
    request->sql = is_read ? (sim_slice){0} : pb_find(message, REQUEST_SQL).bytes;
    request->resume_token =
        pb_find(message, is_read ? READ_RESUME_TOKEN : REQUEST_RESUME_TOKEN).bytes;
    note_request(call_notes(call), request);
    request->session =
        sessions_find(sessions, call, pb_find(message, REQUEST_SESSION).bytes, status);
    if (request->session == NULL)
        return false;
    if (!is_read && request->sql.size == 0)
        return status_fail(status, CODE_INVALID_ARGUMENT, "The request has no SQL.");
    sim_transaction *transaction = &request->transaction;
    if (!transaction_select(transaction, pb_find(message, REQUEST_TRANSACTION).bytes, status))
        return false;
    note_transaction(call_notes(call), request);
    return true;
}

bool request_deny(sim_status *status, const sim_table *table) {
    return status_fail(status, CODE_PERMISSION_DENIED,
                       "The role does not have required privileges on table %s.", table->name);
}

/* Parameter names match in any letter case. */
static sim_slice find_in_map(sim_slice message, uint32_t map_field, const char *name) {
    for (sim_field entry; pb_next(&message, &entry);) {
        if (entry.number == map_field &&
            slice_equals_folded(pb_find(entry.bytes, MAP_KEY).bytes, name))
            return pb_find(entry.bytes, MAP_VALUE).bytes;
    }
    return (sim_slice){0};
}

bool request_parameter(const sim_request *request, sim_slice placeholder, sim_field *value,
                       uint64_t *type_code, sim_status *status) {
    /* PostgreSQL's $1 is bound under the name p1. */
    bool is_numbered = placeholder.data[0] == '$';
    char *text = slice_duplicate(placeholder);
    text[0] = 'p';
    const char *name = is_numbered ? text : text + 1;

    sim_slice params = pb_find(request->message, REQUEST_PARAMS).bytes;
    sim_slice bound = find_in_map(params, STRUCT_FIELDS, name);
    sim_slice type = find_in_map(request->message, REQUEST_PARAM_TYPES, name);
    *type_code = pb_find(type, TYPE_CODE).integer;
    bool needs_annotation = is_numbered && (*type_code == TYPE_NUMERIC || *type_code == TYPE_JSON);
    bool is_valid = true;
    if (!pb_next(&bound, value))
        is_valid =
            status_fail(status, CODE_INVALID_ARGUMENT, "No parameter found for binding: %s", name);
    else if (needs_annotation && pb_find(type, TYPE_ANNOTATION).integer == 0)
        is_valid =
            status_fail(status, CODE_INVALID_ARGUMENT,
                        "Parameter %s needs the type annotation PG_NUMERIC or PG_JSONB.", name);
    free(text);
    return is_valid;
}

sim_type request_parameter_type(sim_field value, uint64_t type_code) {
    if (type_code > 0 && type_code < TYPE_TOKENLIST)
        return (sim_type)type_code;
    switch (value.number) {
    case VALUE_BOOL:
        return TYPE_BOOL;
    case VALUE_NUMBER:
        return TYPE_FLOAT64;
    case VALUE_LIST:
        return TYPE_ARRAY;
    default:
        return TYPE_STRING;
    }
}
