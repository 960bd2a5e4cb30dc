/* The PEM files that a Spanner config names, read and checked. Thread: any; it blocks. */
#pragma once

#include "spanner/client/config.h"

/* Owns its texts. Each is NULL if its setting is. */
typedef struct sl_tls_files {
    char *authorities, *certificate, *key;
} sl_tls_files;

/* Fills zeroed files, which the caller frees, on failure too. */
SL_MUST_USE sl_status sl_tls_files_read(const sl_spanner_config *config, sl_tls_files *files,
                                        sl_error *err);
/* Whether the files are now valid and differ from these. */
bool sl_tls_files_were_replaced(const sl_spanner_config *config, const sl_tls_files *files);
void sl_tls_files_free(sl_tls_files *files);
