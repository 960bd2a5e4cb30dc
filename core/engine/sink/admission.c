#include "engine/sink/admission.h"

sl_admission sl_admission_make(sl_checkpoint *checkpoint, sl_budget *budget) {
    return (sl_admission){checkpoint, budget, sl_gate_new(checkpoint),
                          .released = checkpoint->copies.gate};
}

void sl_admission_free(sl_admission *admission) {
    sl_gate_free(admission->gate);
    sl_held_records_free(&admission->held);
    free(admission->is_new.items);
    free(admission->fates.items);
}

static void charge(sl_admission *admission) {
    size_t bytes = admission->held.bytes + sl_gate_bytes(admission->gate);
    /* Wraps round to subtract. */
    atomic_fetch_add(&admission->budget->gated, bytes - admission->charged_bytes);
    admission->charged_bytes = bytes;
}

static sl_status sift_at_gate(sl_admission *admission, const sl_record_batch *batch,
                              sl_encoded_list *records, sl_error *err) {
    admission->fates.count = 0;
    while (admission->fates.count < batch->events.all.count)
        *SL_PUSH(&admission->fates) = SL_FATE_SKIP;
    sl_fate *fates = admission->fates.items;
    const sl_table *table = NULL;
    bool is_held = false;
    SL_FOR_EACH (record, records) {
        if (record->table != table)
            is_held =
                sl_sorted_list_has(&admission->checkpoint->copies.held, record->table->name.data);
        table = record->table;
        fates[record->event] = is_held ? SL_FATE_HOLD : SL_FATE_DELIVER;
    }
    SL_TRY(sl_gate_apply(admission->gate, &batch->events, fates, err));

    size_t kept = 0;
    SL_FOR_EACH (record, records) {
        if (fates[record->event] == SL_FATE_DELIVER)
            records->items[kept++] = *record;
        else if (fates[record->event] == SL_FATE_HOLD)
            sl_held_records_add(&admission->held, batch, record);
    }
    records->count = kept;
    charge(admission);
    return SL_OK;
}

sl_status sl_admission_sift(sl_admission *admission, const sl_record_batch *batch,
                            sl_encoded_list *records, sl_error *err) {
    if (SL_UNLIKELY(sl_gate_is_needed(admission->checkpoint)))
        return sift_at_gate(admission, batch, records, err);
    while (admission->is_new.count < batch->events.all.count)
        *SL_PUSH(&admission->is_new) = false;
    SL_TRY(
        sl_checkpoint_apply(admission->checkpoint, &batch->events, admission->is_new.items, err));

    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (admission->is_new.items[records->items[i].event] && kept++ != i)
            records->items[kept - 1] = records->items[i];
    records->count = kept;
    return SL_OK;
}

sl_status sl_admission_release(sl_admission *admission, sl_held_records_writer *write,
                               void *context, sl_error *err) {
    if (SL_LIKELY(admission->released == admission->checkpoint->copies.gate))
        return SL_OK;
    admission->released = admission->checkpoint->copies.gate;
    SL_TRY(sl_gate_release(admission->gate, err));
    SL_TRY(sl_held_records_release(&admission->held, admission->released, write, context, err));
    charge(admission);
    return SL_OK;
}
