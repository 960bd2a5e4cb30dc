/* Reads the SQL of a change stream query, and checks what needs no knowledge of the history. */
#ifndef SIM_STREAM_ARGUMENTS_H
#define SIM_STREAM_ARGUMENTS_H

#include "base/timestamp.h"
#include "history/schema.h"
#include "spanner/request.h"

typedef struct sim_arguments {
    sim_timestamp start, end; /* Both inclusive. An open end is NEVER. */
    sim_slice token;          /* Borrowed from the request. Absent in the initial query. */
    int64_t heartbeat_ms;
    int placement; /* Whose function was called; 0 if the stream has only one. */
} sim_arguments;

/* Whether the SQL calls a function whose name starts with READ_. */
bool arguments_mention_stream(sim_slice sql, bool postgresql);

/* Also notes the arguments in the call's log entry. */
bool arguments_read(sim_arguments *out, const sim_schema *schema, const sim_request *request,
                    sim_call *call, sim_status *status);

#endif
