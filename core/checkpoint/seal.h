/* Encrypts what a checkpoint must keep of a key column that a sink hashes. Equal input gives equal
 * output, so all of a connector's sinks and tasks seal a thing alike. Thread: any. */
#pragma once

#include "model/position.h"

/* A zeroed one is no seal. */
typedef struct sl_seal {
    uint64_t id; /* Stored, to tell which secret opens a checkpoint. Never 0. */
    uint8_t text_key[32], identity_key[16];
} sl_seal;

sl_seal sl_seal_make(const char *secret);

/* AES-SIV, which adds 16 bytes. Opening fails if the bytes were not sealed with this seal. */
void sl_seal_add(const sl_seal *seal, sl_buffer *out, sl_bytes clear);
SL_MUST_USE bool sl_seal_add_opened(const sl_seal *seal, sl_buffer *out, sl_bytes sealed);

/* A row's identity is a hash of its key with no secret, which a guess could be tried against. */
sl_identity sl_seal_identity(const sl_seal *seal, sl_identity clear);
sl_identity sl_seal_open_identity(const sl_seal *seal, sl_identity sealed);

/* A sealed token is text too. Without a seal, each gives a copy. So does opening a token that is
 * not sealed. Owns: the caller. */
char *sl_seal_token(const sl_seal *seal, const char *clear);
char *sl_seal_open_token(const sl_seal *seal, const char *token);
