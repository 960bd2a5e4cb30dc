#include "checkpoint/task_merge.h"

#include "checkpoint/join.h"

static sl_sink_checkpoints *sum_for(sl_task_merge *merge, const sl_sink_checkpoints *sink) {
    sl_sink_checkpoints *sum = sl_resume_find(&merge->sums, sink->name);
    if (sum != NULL)
        return sum;
    const char *name = *SL_PUSH(&merge->names) = sl_strdup(sink->name);
    sum = SL_PUSH(&merge->sums);
    *sum = (sl_sink_checkpoints){.name = name, .type = sink->type};
    return sum;
}

/* Keeps the header with the later assignment epoch, since it lists the current sinks. */
static void absorb(sl_checkpoint **sum, sl_checkpoint **more) {
    const sl_checkpoint_header *theirs = &(*more)->header;
    if (*sum == NULL || (*sum)->header.generation < theirs->generation ||
        ((*sum)->header.generation == theirs->generation &&
         (*sum)->header.assignment_epoch < theirs->assignment_epoch)) {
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

sl_status sl_task_merge_add(sl_task_merge *merge, sl_resume_sinks *task, sl_error *err) {
    SL_FOR_EACH (sink, task) {
        if (sink->stored == NULL)
            continue;
        merge->assignment_epoch =
            SL_MAX(merge->assignment_epoch, sink->stored->header.assignment_epoch);
        if (sink->stored->header.generation < sl_resume_latest_generation(&merge->sums))
            sl_checkpoint_free(&sink->stored);
    }
    SL_TRY(sl_resume_choose_own(task, err));
    SL_FOR_EACH (sink, task) {
        sl_sink_checkpoints *sum = sum_for(merge, sink);
        if (sink->chosen == NULL)
            continue;
        merge->assignment_epoch =
            SL_MAX(merge->assignment_epoch, sink->chosen->header.assignment_epoch);
        merge->tasks = SL_MAX(merge->tasks, sink->chosen->header.tasks);
        absorb(&sum->stored, &sink->chosen);
    }
    return SL_OK;
}

void sl_task_merge_free(sl_task_merge *merge) {
    sl_resume_sinks_free(&merge->sums);
    sl_string_list_free(&merge->names);
}
