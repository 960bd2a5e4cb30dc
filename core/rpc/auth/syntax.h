/* What may go into a header, a form or a message. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/json/document.h"

/* Each is true only of text that is not empty, fits its member of sl_token, and is safe in a
 * header. */
bool sl_is_access_token(sl_bytes text);
bool sl_is_principal(sl_bytes text); /* An email address, or principal://... */
bool sl_is_project(sl_bytes text);

/* The host and port: the one part of a URL that holds no secret. */
sl_bytes sl_url_host(const char *url);

/* A whole number, which some writers put in quotes. */
SL_MUST_USE bool sl_read_seconds(const json_t *value, int64_t *seconds);
