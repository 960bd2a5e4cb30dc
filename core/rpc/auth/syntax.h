/* What may go into a header, a form or a message. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/json/document.h"

/* Each is true only of text that is not empty, fits its member of sl_token, and is safe in a
 * header. */
bool sl_is_access_token(sl_bytes text);
bool sl_is_principal(sl_bytes text);
bool sl_is_project(sl_bytes text);

/* False for what looks like the credentials themselves, given where their path belongs. */
bool sl_is_credentials_path(const char *text);

/* The host and port: the one part of a URL that holds no secret. */
sl_bytes sl_url_host(const char *url);
/* Adds a field to an application/x-www-form-urlencoded body, unless value is NULL. */
void sl_form_add(sl_buffer *form, const char *name, const char *value);

/* A whole number, which some writers put in quotes. */
SL_MUST_USE bool sl_read_seconds(const json_t *value, int64_t *seconds);
