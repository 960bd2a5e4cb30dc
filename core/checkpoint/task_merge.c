#include "checkpoint/task_merge.h"

#include "checkpoint/join.h"

bool sl_gathering_outdates(const sl_gathering *gathering, const sl_checkpoint *checkpoint) {
    return checkpoint != NULL &&
           checkpoint->header.generation < sl_resume_latest_generation(&gathering->sums);
}

static sl_sink_history *sum_for(sl_gathering *gathering, const sl_sink_history *history) {
    sl_sink_history *sum = sl_resume_find(&gathering->sums, history->name);
    if (sum != NULL)
        return sum;
    const char *name = *SL_PUSH(&gathering->names) = sl_strdup(history->name);
    sum = SL_PUSH(&gathering->sums);
    *sum = (sl_sink_history){.name = name, .type = history->type};
    return sum;
}

/* The header that stays is that of the later deal, which knows the later sinks. */
static void absorb(sl_checkpoint **sum, sl_checkpoint **more) {
    const sl_checkpoint_header *theirs = &(*more)->header;
    if (*sum == NULL || (*sum)->header.generation < theirs->generation ||
        ((*sum)->header.generation == theirs->generation && (*sum)->header.deal < theirs->deal)) {
        sl_checkpoint *earlier = *sum;
        *sum = *more;
        *more = earlier;
    }
    if (*more != NULL && (*more)->header.generation == (*sum)->header.generation) {
        sl_checkpoint_join(*sum, *more);
        /* Sealed keys do not sort, so a join with a locked checkpoint cannot be read from either.
         */
        (*sum)->locked_by = SL_MAX((*sum)->locked_by, (*more)->locked_by);
        (*sum)->header.has_staged_output |= (*more)->header.has_staged_output;
    }
    sl_checkpoint_free(more);
}

sl_status sl_gathering_add(sl_gathering *gathering, sl_histories *task, sl_error *err) {
    SL_FOR_EACH (history, task) {
        if (history->stored != NULL)
            gathering->deal = SL_MAX(gathering->deal, history->stored->header.deal);
        if (sl_gathering_outdates(gathering, history->stored))
            sl_checkpoint_free(&history->stored);
    }
    SL_TRY(sl_resume_choose_own(task, err));
    SL_FOR_EACH (history, task) {
        sl_sink_history *sum = sum_for(gathering, history);
        if (history->chosen == NULL)
            continue;
        gathering->deal = SL_MAX(gathering->deal, history->chosen->header.deal);
        gathering->tasks = SL_MAX(gathering->tasks, history->chosen->header.tasks);
        absorb(&sum->stored, &history->chosen);
    }
    return SL_OK;
}

void sl_gathering_free(sl_gathering *gathering) {
    sl_histories_free(&gathering->sums);
    sl_string_list_free(&gathering->names);
}
