#include "checkpoint/lead.h"

bool sl_lead_begin_step(sl_lead *lead, sl_time position, sl_lead_limits limits) {
    bool is_awaited = lead->step_start <= limits.frontier;
    if (!is_awaited && !(limits.has_room && position - limits.frontier <= limits.usual_lead)) {
        lead->has_waited = true;
        return false;
    }
    size_t bytes = lead->step_bytes;
    if (!limits.has_room)
        bytes = SL_MAX(bytes / 2, SL_LEAST_STEP_BYTES);
    else if (is_awaited && !lead->has_waited)
        bytes = SL_MIN(bytes * 2, SL_LARGEST_STEP_BYTES);
    *lead = (sl_lead){.step_bytes = bytes};
    return true;
}
