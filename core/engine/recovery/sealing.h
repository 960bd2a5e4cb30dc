/* Keeps a hashed key column out of stored checkpoints. A scan's position and a copy's bounds are
 * rows' keys, and a query's shards are named by their bounds, so these are sealed with a sink's
 * mask_key. No I/O. Thread: one user per checkpoint. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/known_tables.h"
#include "config/config.h"

/* Opens a decoded checkpoint, if any sink has the mask_key that it is locked by. Accepts NULL. */
SL_MUST_USE sl_status sl_sealing_unlock(sl_checkpoint *checkpoint,
                                        const sl_connector_config *config, sl_error *err);
/* Fails, with the ways out, if it is still locked. */
SL_MUST_USE sl_status sl_sealing_check_unlocked(const sl_checkpoint *checkpoint, sl_error *err);

/* Gives an unlocked checkpoint the seal that the sinks call for, or none. It must then be stored
 * whole. If tokens hold keys, they are sealed in memory too, and so in logs and offsets. */
void sl_sealing_apply(sl_checkpoint *checkpoint, const sl_connector_config *config,
                      const sl_known_tables *known);
