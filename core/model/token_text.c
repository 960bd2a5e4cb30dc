#include "model/token_text.h"

#include <stdio.h>
#include <string.h>

enum { END_BYTES = 12 };

sl_token_text sl_token_brief(const char *token) {
    sl_token_text out;
    size_t size = strlen(token);
    if (size > SL_MAX_WHOLE_TOKEN_BYTES)
        snprintf(out.text, sizeof out.text, "%.*s...%.*s", END_BYTES, token, END_BYTES,
                 token + size - END_BYTES);
    else
        snprintf(out.text, sizeof out.text, "%s", size > 0 ? token : "(the initial query)");
    return out;
}
