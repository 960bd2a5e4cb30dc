/* A Google credentials file, parsed and checked. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/error.h"

#define SL_GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"
#define SL_GOOGLE_SCOPE "https://www.googleapis.com/auth/cloud-platform"

enum { SL_CREDENTIALS_MAX_BYTES = 256 << 10, SL_SUBJECT_MAX_HEADERS = 16 };

typedef enum sl_account_kind {
    SL_ACCOUNT_SERVICE,
    SL_ACCOUNT_USER,
    SL_ACCOUNT_EXTERNAL,
    SL_ACCOUNT_EXTERNAL_USER,
} sl_account_kind;

/* Where an external account finds the token that its own identity provider gave it. */
typedef struct sl_subject_source {
    const char *file, *url; /* The file is used if both are set. */
    json_t *headers;        /* An object of strings, or NULL. */
    const char *field;      /* The member that holds the token; NULL if it is plain text. */
} sl_subject_source;

/* Who proves an identity to the token server. What its kind does not use is NULL. */
typedef struct sl_account {
    sl_account_kind kind;
    const char *token_url, *email, *quota_project;
    const char *private_key, *private_key_id;
    const char *client_id, *client_secret, *refresh_token;
    const char *audience, *subject_type, *workforce_project;
    sl_subject_source subject;
} sl_account;

typedef struct sl_impersonation {
    const char *url;   /* NULL if the account acts as itself. */
    json_t *delegates; /* An array of strings, or NULL. */
    int64_t lifetime_s;
} sl_impersonation;

/* Owns: `document`, into which the rest points. */
typedef struct sl_credentials {
    json_t *document;
    const char *type, *quota_project;
    sl_bytes principal; /* Empty if the file does not tell. */
    sl_account account;
    sl_impersonation impersonation;
} sl_credentials;

/* Fills zeroed credentials, which the caller frees, on failure too. Errors name members, and never
 * repeat a value that could be a secret. */
SL_MUST_USE sl_status sl_credentials_parse(sl_bytes text, sl_credentials *credentials,
                                           sl_error *err);
void sl_credentials_free(sl_credentials *credentials);
