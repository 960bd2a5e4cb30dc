/* One request and its reply, with nothing of the HTTP library in them. Thread: the connection's. */
#pragma once

#include "admin/admin.h"

typedef struct sl_argument {
    const char *name, *value;
} sl_argument;

typedef struct sl_request {
    sl_admin *admin;
    const char *method, *path; /* The path is still percent-encoded. */
    SL_VECTOR(sl_argument) arguments;
    json_t *body; /* NULL if there is none. */
    /* What the route's wildcards stand for. The first is mostly a connector. */
    const char *name, *number;
} sl_request;

/* A zeroed one is empty. */
typedef struct sl_reply {
    unsigned status;
    const char *content_type; /* Static. */
    sl_buffer body;
    char *location;
} sl_reply;

typedef void sl_handler(const sl_request *request, sl_reply *reply);

/* NULL if absent. */
const char *sl_request_argument(const sl_request *request, const char *name);
/* Whether any argument of that name has that value, in any letter case. */
bool sl_request_has(const sl_request *request, const char *name, const char *value);

/* Owns: takes the value. */
void sl_reply_json(sl_reply *reply, unsigned status, json_t *value);
/* In Kafka Connect's shape. */
void sl_reply_error(sl_reply *reply, unsigned status, const char *format, ...) SL_PRINTF(3, 4);
/* True if the change was made. Otherwise it fills the reply; for a connector that is not found,
 * with `unknown` before the name, or if that is NULL with "Connector a not found". */
bool sl_reply_unless_done(sl_reply *reply, sl_change_result result, const char *name,
                          const char *unknown, const sl_error *err);
/* As sl_reply_json, but NULL means that the connector was not found. */
void sl_reply_found(sl_reply *reply, unsigned status, const char *name, json_t *value);
void sl_reply_free(sl_reply *reply);

/* RFC 3339; null for 0, which no position has. */
json_t *sl_json_time(sl_time time);
