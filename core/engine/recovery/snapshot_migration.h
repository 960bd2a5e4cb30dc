/* Checkpoints before format 3 keep a snapshot as scans. This turns those into the pending ranges of
 * checkpoint/copies.h. It reads the catalogue, and so may block. Thread: the task's. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "model/source.h"

/* For a checkpoint that has snapshot scans. It must then be stored whole. */
SL_MUST_USE sl_status sl_snapshot_migration_run(const sl_source_type *type, sl_source *source,
                                                sl_checkpoint *checkpoint, sl_error *err);
