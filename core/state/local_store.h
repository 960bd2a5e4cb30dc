/* A lone worker's store: one SQLite file in state_dir. */
#pragma once

#include "state/store.h"

/* A file that is damaged, foreign or from a newer version is refused, never taken for a new one. */
SL_MUST_USE sl_status sl_store_open(const char *directory, sl_store_mode mode, sl_store **store,
                                    sl_error *err);
