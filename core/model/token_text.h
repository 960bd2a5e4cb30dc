/* A partition's token as people are shown it. Thread: any. */
#pragma once

enum { SL_MAX_WHOLE_TOKEN_BYTES = 64 };

/* Returned by value so that it can stand in an argument list. */
typedef struct sl_token_text {
    char text[SL_MAX_WHOLE_TOKEN_BYTES + 1];
} sl_token_text;

/* Spanner's tokens run to hundreds of characters, so a long one is cut to its two ends. */
sl_token_text sl_token_brief(const char *token);
