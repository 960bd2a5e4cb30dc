/* What an option table should be, beyond what the loader needs to use it safely. No I/O, unless a
 * default has a reference. Thread: any. */
#pragma once

#include "base/options/option.h"

/* Fails at the first option that a user could not set, or that would not hold what was set. */
SL_MUST_USE sl_status sl_option_rules_check(sl_option_table table, size_t config_size,
                                            sl_error *err);
