/* The state file itself: its lock, its tables and its version. For local_store.c, whose statements
 * give each row the checksum_of() its columns. */
#pragma once

#include <sqlite3.h>

#include "state/rescue.h"
#include "state/store.h"

typedef struct sl_database {
    sqlite3 *sqlite;
    char *path;
    int lock_fd;
    sl_rescue rescue; /* Watches only a file that is open for writing. */
} sl_database;

/* The caller closes it, on failure too. */
SL_MUST_USE sl_status sl_database_open(sl_database *database, const char *directory,
                                       sl_store_mode mode, sl_error *err);
void sl_database_close(sl_database *database);

/* As sl_store_check_intact. */
SL_MUST_USE sl_status sl_database_check_intact(sl_database *database, sl_error *err);

SL_MUST_USE sl_status sl_database_run(sl_database *database, const char *sql, sl_error *err);
/* Reports SQLite's last error. SL_RETRY for what may pass, such as a full disk. */
sl_status sl_database_fail(sl_database *database, sl_error *err);
