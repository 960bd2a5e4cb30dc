/* Notices that the files of an open state_dir have been deleted, moved or replaced. SQLite would go
 * on committing to files that no later start can find. The open connection can still read them, so
 * all that was committed is then copied to state_dir/rescued.db, for the next start.
 * Thread: one user at a time. */
#pragma once

#include <sqlite3.h>
#include <sys/types.h>

#include "base/error.h"

#define SL_RESCUED_FILE "rescued.db"
/* Stays if the copy fails, so that the next start is not taken for the first. */
#define SL_RESCUE_BEGUN_FILE "rescued.db.new"

enum { SL_WATCHED_FILE_COUNT = 3 };

/* A zeroed one watches nothing. */
typedef struct sl_rescue {
    char *directory;
    struct sl_watched_file {
        char *path;
        dev_t device;
        ino_t inode;
    } files[SL_WATCHED_FILE_COUNT];
    sl_error loss; /* SL_OK until one is noticed. */
    bool needs_copy, has_copied;
} sl_rescue;

/* Starts to watch the database, its log and the lock, which the caller has open. The caller frees
 * the rescue, on failure too. */
SL_MUST_USE sl_status sl_rescue_watch(sl_rescue *rescue, const char *directory, sl_error *err);
void sl_rescue_free(sl_rescue *rescue);

/* As sl_store_check_intact, outside a transaction. After a loss, each call writes the copy if it is
 * missing, since whatever deleted the directory may have deleted the copy too. */
SL_MUST_USE sl_status sl_rescue_check(sl_rescue *rescue, sqlite3 *sqlite, sl_error *err);

/* Writes all of an open database to a file, as sl_write_file does. */
SL_MUST_USE sl_status sl_rescue_write_database(sqlite3 *sqlite, const char *path, sl_error *err);

/* Makes the copy the state file, which must be missing. Requires the directory's lock. */
SL_MUST_USE sl_status sl_rescue_adopt(const char *directory, sl_error *err);
