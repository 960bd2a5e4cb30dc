#include "admin/request.h"

#include <stdio.h>
#include <strings.h>

#include "config/connect_properties.h"

const char *sl_request_argument(const sl_request *request, const char *name) {
    SL_FOR_EACH (argument, &request->arguments)
        if (strcmp(argument->name, name) == 0)
            return argument->value;
    return NULL;
}

bool sl_request_has(const sl_request *request, const char *name, const char *value) {
    SL_FOR_EACH (argument, &request->arguments)
        if (strcmp(argument->name, name) == 0 && strcasecmp(argument->value, value) == 0)
            return true;
    return false;
}

static int add_to_body(const char *data, size_t size, void *body) {
    sl_buffer_add(body, (sl_bytes){data, size});
    return 0;
}

void sl_reply_json(sl_reply *reply, unsigned status, json_t *value) {
    reply->status = status;
    reply->content_type = "application/json";
    reply->body.size = 0;
    json_dump_callback(value, add_to_body, &reply->body, JSON_COMPACT | JSON_REAL_PRECISION(12));
    json_decref(value);
}

void sl_reply_error(sl_reply *reply, unsigned status, const char *format, ...) {
    char message[16384];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    sl_reply_json(
        reply, status,
        json_pack("{s:i,s:o}", "error_code", (int)status, "message", sl_json_text(message)));
}

bool sl_reply_unless_done(sl_reply *reply, sl_change_result result, const char *name,
                          const char *unknown, const sl_error *err) {
    if (result == SL_CHANGE_NOT_FOUND && unknown != NULL)
        sl_reply_error(reply, 404, "%s %s", unknown, name);
    else if (result == SL_CHANGE_NOT_FOUND)
        sl_reply_error(reply, 404, "Connector %s not found", name);
    else if (result == SL_CHANGE_EXISTS)
        sl_reply_error(reply, 409, "Connector %s already exists", name);
    else if (result == SL_CHANGE_REFUSED || result == SL_CHANGE_FAILED)
        sl_reply_error(reply, result == SL_CHANGE_REFUSED ? 400 : 500, "%s", err->message);
    return result == SL_CHANGE_DONE || result == SL_CHANGE_CREATED;
}

void sl_reply_found(sl_reply *reply, unsigned status, const char *name, json_t *value) {
    if (value != NULL)
        sl_reply_json(reply, status, value);
    else
        sl_reply_unless_done(reply, SL_CHANGE_NOT_FOUND, name, NULL, NULL);
}

void sl_reply_free(sl_reply *reply) {
    sl_buffer_free(&reply->body);
    free(reply->location);
}

json_t *sl_json_time(sl_time time) {
    return time != 0 ? json_string(sl_time_format(time).text) : json_null();
}
