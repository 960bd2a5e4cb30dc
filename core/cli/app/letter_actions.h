/* Lists the dead letters of the chosen sinks, or sends them again. Thread: main. */
#pragma once

#include "config/config.h"

typedef struct sl_letter_flags {
    const char *connector, *sink;
    bool json, force;
} sl_letter_flags;

/* Gives the exit status. */
int sl_letter_actions_run(const sl_config *config, const sl_letter_flags *flags, bool is_replay);
