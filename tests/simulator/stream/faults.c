#include "stream/faults.h"

#include "base/timestamp.h"
#include "spanner/sessions.h"

#include <stdlib.h>

typedef struct fault_kind {
    const char *name;
    sim_fault_action action;
    sim_code code;
    const char *message;
    int64_t duration_us;
} fault_kind;

static const fault_kind kinds[] = {
    {"ok", FAULT_STATUS, .code = CODE_OK},
    {"cancelled", FAULT_STATUS, CODE_CANCELLED, .message = "The operation was cancelled."},
    {"unavailable", FAULT_STATUS, CODE_UNAVAILABLE,
     .message = "The service is currently unavailable."},
    {"deadline-exceeded", FAULT_STATUS, CODE_DEADLINE_EXCEEDED, .message = "Deadline exceeded."},
    {"aborted", FAULT_STATUS, CODE_ABORTED, .message = "The operation was aborted."},
    {"resource-exhausted", FAULT_STATUS, CODE_RESOURCE_EXHAUSTED, "Too many requests.",
     .duration_us = 100 * MILLISECOND_US},
    {"permission-denied", FAULT_STATUS, CODE_PERMISSION_DENIED,
     .message = "Caller is missing IAM permission spanner.databases.select on the database."},
    {"unauthenticated", FAULT_STATUS, CODE_UNAUTHENTICATED,
     .message = "Request had invalid authentication credentials."},
    {"status", FAULT_STATUS, CODE_INTERNAL, .message = "Internal error encountered."},
    {"expire-sessions", .action = FAULT_EXPIRE_SESSIONS},
    {"reset", .action = FAULT_RESET},
    {"drop", .action = FAULT_DROP},
    {"goaway", .action = FAULT_GOAWAY},
    {"silent", FAULT_PAUSE, .duration_us = NEVER},
    {"delay", FAULT_PAUSE, .duration_us = SECOND_US},
    {"malformed", .action = FAULT_MALFORMED},
    {"reorder", .action = FAULT_REORDER},
    {"no-children", .action = FAULT_NO_CHILDREN},
};

static const char *const damage_names[] = {
    [DAMAGE_JSON] = "json",
    [DAMAGE_TIMESTAMP] = "timestamp",
    [DAMAGE_MOD_TYPE] = "mod-type",
    [DAMAGE_MISSING_FIELD] = "missing-field",
    [DAMAGE_WRONG_TYPE] = "wrong-type",
    [DAMAGE_PROTOBUF] = "protobuf",
};

static bool set_kind(sim_fault *fault, sim_slice name) {
    for (const fault_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (slice_equals(name, kind->name)) {
            *fault = (sim_fault){.kind = kind->name,
                                 .action = kind->action,
                                 .code = kind->code,
                                 .message = slice_of(kind->message),
                                 .duration_us = kind->duration_us,
                                 .times_left = UNSET,
                                 .probability = 1,
                                 .partition = -1};
            return true;
        }
    }
    return false;
}

static bool parse_count(sim_slice text, int64_t *out) {
    return slice_to_integer(text, out) && *out >= 0;
}

static bool parse_damage(sim_slice text, sim_damage *out) {
    for (*out = 0; *out < COUNT_OF(damage_names); ++*out) {
        if (slice_equals(text, damage_names[*out]))
            return true;
    }
    return false;
}

static bool set(sim_fault *fault, sim_slice setting) {
    sim_slice value = setting;
    int64_t code = 0;
    char *end = NULL;
    if (slice_skip_folded(&value, "after="))
        return parse_count(value, &fault->after);
    if (slice_skip_folded(&value, "times="))
        return parse_count(value, &fault->times_left);
    if (slice_skip_folded(&value, "partition="))
        return parse_count(value, &fault->partition);
    if (slice_skip_folded(&value, "duration="))
        return duration_parse(value, &fault->duration_us);
    if (slice_skip_folded(&value, "variant="))
        return fault->action == FAULT_MALFORMED && parse_damage(value, &fault->damage);
    if (slice_skip_folded(&value, "probability=")) {
        fault->probability = strtod(value.data, &end);
        return end == value.data + value.size && fault->probability > 0 && fault->probability <= 1;
    }
    if (slice_skip_folded(&value, "mid-value=")) {
        fault->mid_value = slice_equals(value, "true");
        return fault->mid_value ? fault_ends_call(fault) : slice_equals(value, "false");
    }
    if (slice_skip_folded(&value, "code=")) {
        bool is_valid = parse_count(value, &code) && code <= CODE_UNAUTHENTICATED;
        fault->code = (sim_code)code;
        return is_valid && fault->action == FAULT_STATUS;
    }
    if (slice_skip_folded(&value, "token="))
        fault->token = value;
    else if (slice_skip_folded(&value, "table=") && fault->action <= FAULT_PAUSE)
        fault->table = value;
    else if (slice_skip_folded(&value, "method=") &&
             (fault->action <= FAULT_DROP || fault->action == FAULT_PAUSE))
        fault->method = value;
    else if (slice_skip_folded(&value, "sql=") && fault->method.data != NULL)
        fault->sql = value;
    else if (slice_skip_folded(&value, "message=") && fault->action == FAULT_STATUS)
        fault->message = value;
    else
        return false;
    return value.size > 0;
}

/* A message may hold commas, so it runs to the end. */
static sim_slice take_setting(const char **text) {
    size_t size = strncmp(*text, "message=", 8) == 0 ? strlen(*text) : strcspn(*text, ",");
    sim_slice setting = {*text, size};
    *text += size + ((*text)[size] == ',');
    return setting;
}

sim_fault fault_parse(const char *specification, const char *source) {
    sim_fault fault;
    const char *rest = specification;
    sim_slice kind = take_setting(&rest);
    if (!slice_skip_folded(&kind, "kind=") || !set_kind(&fault, kind))
        die(EXIT_USAGE, "%s: \"%s\" must start with kind= and a known kind; see --help", source,
            specification);
    while (*rest != '\0') {
        sim_slice setting = take_setting(&rest);
        if (!set(&fault, setting))
            die(EXIT_USAGE, "%s: \"%.*s\" is not a valid setting for kind=%s; see --help", source,
                SLICE_ARGS(setting), fault.kind);
    }
    if (fault.times_left == UNSET)
        fault.times_left = fault.probability < 1 || fault.action == FAULT_REORDER ? 0 : 1;
    if (fault.times_left == 0)
        fault.times_left = INT64_MAX;
    return fault;
}

void faults_init(sim_faults *faults, const sim_options *options) {
    *faults = (sim_faults){.all = allocate(options->faults.count, sizeof *faults->all),
                           .count = options->faults.count,
                           .random = {(uint64_t)options->seed}};
    for (size_t i = 0; i < faults->count; i++)
        faults->all[i] = fault_parse(options->faults.items[i], "--fault");
}

void faults_find_tables(sim_faults *faults, const sim_schema *schema) {
    for (sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        int table = schema_find_table(schema, fault->table);
        if (table >= 0)
            fault->tables = 1U << table;
        else if (slice_equals(fault->table, "*"))
            fault->tables = UINT32_MAX;
        else if (fault->table.data != NULL)
            die(EXIT_USAGE, "--fault: table=%.*s is not a table of the workload, nor *",
                SLICE_ARGS(fault->table));
    }
}

void faults_free(sim_faults *faults) {
    free(faults->all);
}

static bool strikes(sim_faults *faults, sim_fault *fault) {
    if (fault->times_left == 0 || !random_chance(&faults->random, fault->probability))
        return false;
    fault->times_left--;
    return true;
}

static bool aims_at(const sim_fault *fault, const sim_fault_target *target) {
    if (fault->method.data != NULL || fault->table.data != NULL)
        return false;
    if (target->token == NULL)
        return slice_equals(fault->token, "initial");
    return (fault->token.data == NULL || slice_equals(fault->token, target->token)) &&
           (fault->partition < 0 || fault->partition == target->partition);
}

static bool is_due(const sim_fault *fault, const sim_fault_target *target) {
    /* OK after only some of the children would be a lie that no reader could detect. */
    if (fault->action == FAULT_STATUS && fault->code == CODE_OK && target->has_announced)
        return false;
    return fault->probability < 1 ? target->records_sent >= fault->after
                                  : target->records_sent == fault->after;
}

const sim_fault *faults_for_record(sim_faults *faults, const sim_fault_target *target) {
    for (sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        if (fault->action < FAULT_REORDER && is_due(fault, target) && aims_at(fault, target) &&
            strikes(faults, fault))
            return fault;
    }
    return NULL;
}

const sim_fault *faults_for_query(sim_faults *faults, sim_fault_action action,
                                  const sim_fault_target *target) {
    for (sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        if (fault->action == action && aims_at(fault, target) && strikes(faults, fault))
            return fault;
    }
    return NULL;
}

const sim_fault *faults_for_row(sim_faults *faults, const sim_rows_target *target) {
    for (sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        if ((fault->tables & target->tables) != 0 &&
            (fault->method.data == NULL || slice_equals(fault->method, target->method)) &&
            (fault->probability < 1 ? target->rows_sent >= fault->after
                                    : target->rows_sent == fault->after) &&
            strikes(faults, fault))
            return fault;
    }
    return NULL;
}

const sim_fault *faults_for_method(sim_faults *faults, sim_slice method, sim_slice request) {
    for (sim_fault *fault = faults->all; fault < faults->all + faults->count; fault++) {
        if (fault->method.data == NULL || fault->table.data != NULL ||
            fault->method.size != method.size ||
            memcmp(fault->method.data, method.data, method.size) != 0)
            continue;
        if (fault->sql.data != NULL &&
            (request.size == 0 ||
             memmem(request.data, request.size, fault->sql.data, fault->sql.size) == NULL))
            continue;
        if (fault->after > 0)
            fault->after--;
        else if (strikes(faults, fault))
            return fault;
    }
    return NULL;
}

int64_t fault_pause_end_us(const sim_fault *fault) {
    return fault->duration_us == NEVER ? NEVER : clock_now() + fault->duration_us;
}

bool fault_ends_call(const sim_fault *fault) {
    return fault->action <= FAULT_EXPIRE_SESSIONS;
}

void fault_end_call(const sim_fault *fault, sim_call *call, const char *session) {
    sim_status status;
    if (fault->action == FAULT_RESET) {
        call_reset(call);
    } else if (fault->action == FAULT_DROP) {
        call_drop_connection(call);
    } else if (fault->action == FAULT_EXPIRE_SESSIONS) {
        session_not_found(&status, slice_of(session));
        call_finish(call, &status);
    } else {
        status_fail(&status, fault->code, "%.*s", SLICE_ARGS(fault->message));
        status.retry_delay_us = fault->duration_us;
        call_finish(call, &status);
    }
}

void fault_note(const sim_fault *fault, sim_call *call) {
    json_object_set_new(call_notes(call), "fault", json_string(fault->kind));
}
