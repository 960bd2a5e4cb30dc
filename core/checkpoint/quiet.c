#include "checkpoint/quiet.h"

static bool should_be_quiet(const sl_checkpoint *checkpoint, const sl_partition *partition) {
    if (partition->unsaved || checkpoint->partitions.count < checkpoint->least_for_quiet)
        return false;
    return partition->is_quiet ||
           (partition->has_idled && partition->position.time >= checkpoint->quiet_time);
}

void sl_quiet_review(sl_checkpoint *checkpoint) {
    sl_time least = SL_TIME_MAX;
    SL_FOR_EACH (each, &checkpoint->partitions) {
        sl_partition *partition = *each;
        bool is_quiet = should_be_quiet(checkpoint, partition);
        partition->unsaved |=
            is_quiet != partition->is_quiet || (partition->has_idled && !is_quiet);
        partition->is_quiet = is_quiet;
        partition->has_idled = false;
        if (is_quiet)
            least = SL_MIN(least, partition->position.time);
    }
    checkpoint->quiet_time = least != SL_TIME_MAX ? least : 0;

    SL_FOR_EACH (each, &checkpoint->partitions) {
        sl_time loaded = SL_MAX((*each)->saved_time, checkpoint->quiet_time);
        if ((*each)->is_quiet && (*each)->position.time - loaded > SL_LONGEST_QUIET_LAG)
            (*each)->unsaved = true;
    }
}
