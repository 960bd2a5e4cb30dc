#include "checkpoint/lead.h"

bool sl_lead_begin_step(sl_lead *lead, sl_time position, sl_lead_limits limits) {
    bool is_awaited = lead->step_start <= limits.frontier;
    if (!is_awaited && !(limits.has_room && position - limits.frontier <= limits.usual_lead)) {
        lead->has_waited = true;
        return false;
    }
    size_t bytes = is_awaited && !lead->has_waited && limits.has_room ? lead->step_bytes * 2
                                                                      : lead->step_bytes / 2;
    *lead =
        (sl_lead){.step_start = position,
                  .step_bytes = SL_MIN(SL_MAX(bytes, SL_LEAST_STEP_BYTES), SL_LARGEST_STEP_BYTES)};
    return true;
}
