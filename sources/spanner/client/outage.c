#include "spanner/client/outage.h"

void sl_outage_init(sl_outage *outage, const sl_source_setup *setup) {
    *outage = (sl_outage){.report = setup->report_trouble, .context = setup->context};
    sl_monitor_init(&outage->monitor);
}

void sl_outage_destroy(sl_outage *outage) {
    sl_monitor_destroy(&outage->monitor);
}

void sl_outage_enter(sl_outage *outage, bool *is_failing, const char *cause) {
    SL_LOCKED(&outage->monitor);
    outage->failing_calls += !*is_failing;
    *is_failing = true;
    if (cause != NULL && outage->report != NULL)
        outage->report(outage->context, cause);
}

void sl_outage_leave(sl_outage *outage, bool *is_failing) {
    if (!*is_failing)
        return;
    *is_failing = false;
    SL_LOCKED(&outage->monitor);
    if (--outage->failing_calls == 0 && outage->report != NULL)
        outage->report(outage->context, NULL);
}

bool sl_outage_is_on(sl_outage *outage) {
    SL_LOCKED(&outage->monitor);
    return outage->failing_calls > 0;
}
