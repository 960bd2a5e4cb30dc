/* Scripted misbehaviour: what a fault is, when it strikes, and how it ends a call. */
#ifndef SIM_STREAM_FAULTS_H
#define SIM_STREAM_FAULTS_H

#include "history/schema.h"
#include "net/grpc.h"
#include "options.h"

/* Those up to FAULT_EXPIRE_SESSIONS end the call. Those up to FAULT_DROP, and FAULT_PAUSE, can
 * strike any RPC. Those from FAULT_REORDER on shape a query's answer, and are not tied to a count
 * of its records. */
typedef enum sim_fault_action {
    FAULT_STATUS,
    FAULT_RESET,
    FAULT_DROP,
    FAULT_EXPIRE_SESSIONS,
    FAULT_GOAWAY,
    FAULT_PAUSE,
    FAULT_MALFORMED,
    FAULT_REORDER,
    FAULT_NO_CHILDREN,
} sim_fault_action;

typedef enum sim_damage {
    DAMAGE_JSON,
    DAMAGE_TIMESTAMP,
    DAMAGE_MOD_TYPE,
    DAMAGE_MISSING_FIELD,
    DAMAGE_WRONG_TYPE,
    DAMAGE_PROTOBUF,
} sim_damage;

/* Its slices point into the text that it was parsed from. */
typedef struct sim_fault {
    const char *kind;
    sim_fault_action action;
    sim_code code;
    sim_slice message;
    sim_damage damage;
    int64_t duration_us; /* Of a pause, or the delay in a RetryInfo. */
    bool mid_value;

    int64_t after, times_left;
    double probability;
    sim_slice token, method, sql, table;
    uint32_t tables;   /* A bit for each that `table` names. */
    int64_t partition; /* -1 for any. */
} sim_fault;

/* The query that a fault may strike. */
typedef struct sim_fault_target {
    const char *token; /* NULL in the initial query. */
    int64_t partition;
    int64_t records_sent;
    bool has_announced; /* Whether it has sent a child partitions record. */
} sim_fault_target;

/* The read or ordinary query that a fault may strike. */
typedef struct sim_rows_target {
    const char *method;
    uint32_t tables; /* A bit for each that it reads. */
    int64_t rows_sent;
} sim_rows_target;

typedef struct sim_faults {
    sim_fault *all;
    size_t count;
    sim_random random;
} sim_faults;

/* Exits with a message, which starts with `source`, if the specification is wrong. */
sim_fault fault_parse(const char *specification, const char *source);

void faults_init(sim_faults *faults, const sim_options *options);
/* Exits with a message if a fault names a table that the schema lacks. */
void faults_find_tables(sim_faults *faults, const sim_schema *schema);
void faults_free(sim_faults *faults);

/* Each returns a fault that strikes now, and counts it, or else NULL. */
const sim_fault *faults_for_record(sim_faults *faults, const sim_fault_target *target);
const sim_fault *faults_for_query(sim_faults *faults, sim_fault_action action,
                                  const sim_fault_target *target);
const sim_fault *faults_for_row(sim_faults *faults, const sim_rows_target *target);
const sim_fault *faults_for_method(sim_faults *faults, sim_slice method, sim_slice request);

/* When a pause that starts now ends, or NEVER. */
int64_t fault_pause_end_us(const sim_fault *fault);
bool fault_ends_call(const sim_fault *fault);
void fault_end_call(const sim_fault *fault, sim_call *call, const char *session);
/* Records the fault in the call's log entry. */
void fault_note(const sim_fault *fault, sim_call *call);

#endif
