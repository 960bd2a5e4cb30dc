/* Reads and moves a connector's stored position, while it is not running. A move raises the
 * generation, so it wins over a transactional sink's own copy too.
 * For a move, the store has task 0 claimed. Thread: any. These block, and rewinding asks the
 * source. */
#pragma once

#include "checkpoint/task_merge.h"
#include "config/config.h"
#include "state/store.h"

/* Fills an empty merge with each sink's chosen checkpoint, as a start would by the store's copies
 * alone. */
SL_MUST_USE sl_status sl_offsets_choose(const sl_connector_config *config, sl_store *store,
                                        bool checks_source, sl_task_merge *all, sl_error *err);
/* False if the next start is a first one. */
bool sl_offsets_have_position(const sl_task_merge *all);

/* What every sink has; NULL if the next start is a first one. Owns: the caller frees it. */
SL_MUST_USE sl_status sl_offsets_read(const sl_connector_config *config, sl_store *store,
                                      sl_checkpoint **position, sl_error *err);
/* Adds sentences on where the connector and each new sink would start. */
void sl_offsets_explain(const sl_connector_config *config, sl_store *store,
                        sl_string_list *sentences);

/* Has the next start begin at the source's `start` again. */
SL_MUST_USE sl_status sl_offsets_reset(const sl_connector_config *config, sl_store *store,
                                       sl_error *err);

typedef struct sl_rewind {
    const char *to; /* "now", "earliest" or RFC 3339. */
    bool may_skip;  /* Whether that may lie ahead of the position. */
} sl_rewind;

/* Has the next start build its partitions anew from a time, which it gives. */
SL_MUST_USE sl_status sl_offsets_rewind(const sl_connector_config *config, sl_store *store,
                                        sl_rewind rewind, sl_time *time, sl_error *err);
