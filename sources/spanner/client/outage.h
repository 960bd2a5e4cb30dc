/* Counts a client's calls that are failing, and keeps the engine told of the latest cause until
 * there are none. Each call has a flag, which only these functions change.
 * Thread: any, but one for each flag. */
#pragma once

#include "base/os/thread.h"
#include "model/source.h"

typedef struct sl_outage {
    void (*report)(void *context, const char *cause); /* May be NULL. */
    void *context;

    sl_monitor monitor; /* Guards the rest, and keeps the reports in order. */
    size_t failing_calls;
} sl_outage;

void sl_outage_init(sl_outage *outage, const sl_source_setup *setup);
void sl_outage_destroy(sl_outage *outage);

/* A NULL cause leaves the one that was last reported, by an earlier client too. */
void sl_outage_enter(sl_outage *outage, bool *is_failing, const char *cause);
/* The call works again, or is no longer wanted. Takes no lock unless it was failing. */
void sl_outage_leave(sl_outage *outage, bool *is_failing);
bool sl_outage_is_on(sl_outage *outage);
