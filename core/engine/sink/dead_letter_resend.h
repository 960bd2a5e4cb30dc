/* Sends a sink's dead letters to it again. Thread: any. */
#pragma once

#include "config/config.h"
#include "state/dead_letters.h"

typedef struct sl_resend_counts {
    size_t sent, refused;
} sl_resend_counts;

/* The sink is opened under a name of its own, so a running worker is not disturbed. A letter is
 * removed once the sink has made it durable; one that is refused again is kept, with the new
 * reason. A failure in between sends it twice, with the same id. Unless `is_forced`, no letter is
 * sent where one could replace a newer value, or show what the sink now hides. */
SL_MUST_USE sl_status sl_dead_letter_resend(const sl_connector_config *connector,
                                            const sl_sink_config *config, bool is_forced,
                                            sl_resend_counts *counts, sl_error *err);
