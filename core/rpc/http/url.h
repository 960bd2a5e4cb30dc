/* URLs, read as libcurl will read them. Thread: any. */
#pragma once

#include "base/bytes.h"

typedef struct sl_url_facts {
    bool is_local; /* Its host can only be this machine. */
    bool has_credentials;
    bool has_query; /* Or a fragment. Either way, no path can be appended. */
} sl_url_facts;

/* False unless it is an http or https URL. */
SL_MUST_USE bool sl_url_inspect(const char *url, sl_url_facts *facts);
/* Its host:port, with the scheme's usual port if it gives none. A URL without a scheme counts as
 * http. NULL if it cannot be read. Owns: the caller frees it. */
char *sl_url_endpoint(const char *url);
/* Adds text as one segment of a path, whatever it holds. */
void sl_url_add_segment(sl_buffer *url, const char *text);
