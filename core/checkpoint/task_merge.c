#include "checkpoint/task_merge.h"

#include "checkpoint/join.h"

static sl_sink_checkpoints *merged_for(sl_task_merge *merge, const sl_sink_checkpoints *sink) {
    sl_sink_checkpoints *merged = sl_resume_find(&merge->sinks, sink->name);
    if (merged != NULL)
        return merged;
    const char *name = *SL_PUSH(&merge->names) = sl_strdup(sink->name);
    merged = SL_PUSH(&merge->sinks);
    *merged = (sl_sink_checkpoints){.name = name, .type = sink->type};
    return merged;
}

/* Keeps the header with the later assignment epoch, since it lists the current sinks. */
static void absorb(sl_checkpoint **merged, sl_checkpoint **more) {
    const sl_checkpoint_header *theirs = &(*more)->header;
    if (*merged == NULL || (*merged)->header.generation < theirs->generation ||
        ((*merged)->header.generation == theirs->generation &&
         (*merged)->header.assignment_epoch < theirs->assignment_epoch)) {
        sl_checkpoint *earlier = *merged;
        *merged = *more;
        *more = earlier;
    }
    if (*more != NULL && (*more)->header.generation == (*merged)->header.generation) {
        sl_checkpoint_join(*merged, *more);
        /* Sealed keys do not sort, so a join with a locked checkpoint cannot be read from either.
         */
        (*merged)->unopened_seal_id =
            SL_MAX((*merged)->unopened_seal_id, (*more)->unopened_seal_id);
        (*merged)->header.has_staged_output |= (*more)->header.has_staged_output;
    }
    sl_checkpoint_free(more);
}

sl_status sl_task_merge_add(sl_task_merge *merge, sl_resume_sinks *task, sl_error *err) {
    SL_FOR_EACH (sink, task) {
        if (sink->stored == NULL)
            continue;
        merge->assignment_epoch =
            SL_MAX(merge->assignment_epoch, sink->stored->header.assignment_epoch);
        if (sink->stored->header.generation < sl_resume_latest_generation(&merge->sinks))
            sl_checkpoint_free(&sink->stored);
    }
    SL_TRY(sl_resume_choose_own(task, err));
    SL_FOR_EACH (sink, task) {
        sl_sink_checkpoints *merged = merged_for(merge, sink);
        if (sink->chosen == NULL)
            continue;
        merge->assignment_epoch =
            SL_MAX(merge->assignment_epoch, sink->chosen->header.assignment_epoch);
        merge->tasks = SL_MAX(merge->tasks, sink->chosen->header.tasks);
        absorb(&merged->stored, &sink->chosen);
    }
    return SL_OK;
}

void sl_task_merge_free(sl_task_merge *merge) {
    sl_resume_sinks_free(&merge->sinks);
    sl_string_list_free(&merge->names);
}
