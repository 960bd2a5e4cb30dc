#include "engine/sink/admission.h"

enum { KEPT_BATCHES = 8 }; /* A buffer that one large record has grown past this is let go. */

sl_admission sl_admission_make(sl_admission_setup setup) {
    return (sl_admission){.setup = setup,
                          .gate = sl_gate_new(setup.checkpoint, setup.has_commit_order),
                          .due_through = setup.has_commit_order
                                             ? sl_checkpoint_covered_through(setup.checkpoint)
                                             : setup.checkpoint->copies.gate,
                          .held = sl_held_records_make(setup.spill),
                          .released = sl_record_batch_new(1)};
}

void sl_admission_free(sl_admission *admission) {
    sl_gate_free(admission->gate);
    sl_held_records_free(&admission->held);
    free(admission->is_new.items);
    free(admission->fates.items);
    sl_record_batch_free(admission->released);
}

static void charge(sl_admission *admission) {
    size_t bytes = admission->held.memory_bytes + admission->held.spilled_bytes +
                   sl_gate_bytes(admission->gate);
    /* Wraps round to subtract. */
    atomic_fetch_add(&admission->setup.budget->gated, bytes - admission->charged_bytes);
    admission->charged_bytes = bytes;
}

/* Sifting --------------------------------------------------------------------------------------*/

/* A backfill needs no limit, since a full gate stops every partition that could add to it. */
static size_t memory_limit(const sl_admission *admission) {
    const sl_budget *budget = admission->setup.budget;
    return admission->setup.has_commit_order ? sl_budget_gate_limit(budget) / budget->ordered_sinks
                                             : SIZE_MAX;
}

static void propose_fates(sl_admission *admission, const sl_record_batch *batch,
                          const sl_encoded_list *records) {
    admission->fates.count = 0;
    while (admission->fates.count < batch->events.all.count)
        *SL_PUSH(&admission->fates) = SL_FATE_SKIP;
    const sl_string_list *held_tables = &admission->setup.checkpoint->copies.held;
    const sl_table *table = NULL;
    bool is_held = false;
    SL_FOR_EACH (record, records) {
        if (record->table != table)
            is_held = sl_sorted_list_has(held_tables, record->table->name.data);
        table = record->table;
        admission->fates.items[record->event] = is_held ? SL_FATE_HOLD : SL_FATE_DELIVER;
    }
}

static sl_status hold(void *context, const sl_record_batch *batch, sl_encoded_list *records,
                      sl_error *err) {
    sl_admission *admission = context;
    return sl_held_records_add(&admission->held, batch->bytes.data, records->items, records->count,
                               memory_limit(admission), err);
}

static sl_status sift_at_gate(sl_admission *admission, const sl_record_batch *batch,
                              sl_encoded_list *records, sl_error *err) {
    admission->read_through = batch->read_through;
    propose_fates(admission, batch, records);
    SL_TRY(sl_gate_apply(admission->gate, &batch->events, admission->fates.items, err));

    size_t kept = 0;
    for (size_t start = 0, end; start < records->count; start = end) {
        uint32_t event = records->items[start].event;
        for (end = start; end < records->count && records->items[end].event == event; end++)
            if (admission->fates.items[event] == SL_FATE_DELIVER)
                records->items[kept++] = records->items[end];
        if (admission->fates.items[event] == SL_FATE_HOLD)
            SL_TRY(sl_piece_encoder_expand(admission->setup.pieces, batch, &records->items[start],
                                           end - start, hold, admission, err));
    }
    records->count = kept;
    charge(admission);
    return SL_OK;
}

sl_status sl_admission_sift(sl_admission *admission, const sl_record_batch *batch,
                            sl_encoded_list *records, sl_error *err) {
    sl_checkpoint *checkpoint = admission->setup.checkpoint;
    if (admission->setup.has_commit_order || sl_gate_is_needed(checkpoint))
        return sift_at_gate(admission, batch, records, err);
    while (admission->is_new.count < batch->events.all.count)
        *SL_PUSH(&admission->is_new) = false;
    SL_TRY(sl_checkpoint_apply(checkpoint, &batch->events, admission->is_new.items, err));

    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (admission->is_new.items[records->items[i].event] && kept++ != i)
            records->items[kept - 1] = records->items[i];
    records->count = kept;
    return SL_OK;
}

/* Releasing ------------------------------------------------------------------------------------*/

/* `copy` is the last in `out`, and `id` is its own, from elsewhere. */
static void show_transaction(const sl_format_config *config, sl_buffer *out, sl_encoded *copy,
                             sl_bytes id) {
    sl_writer writer = {out, .is_json = config->encoding == SL_ENCODING_JSON};
    config->format->set_transaction(&writer, sl_change_id_transaction(id), copy->place);
    copy->value.size = out->size - copy->value.offset;
}

static sl_status release_group(sl_admission *admission, sl_error *err) {
    const sl_format_config *config = admission->setup.format_config;
    sl_record_batch *out = admission->released;
    sl_taken_group group;
    SL_TRY(sl_held_records_take(&admission->held, &group, err));
    for (const sl_encoded *record = group.records; record < group.records + group.count; record++) {
        sl_encoded *copy = SL_PUSH(&out->sinks[0]);
        *copy = sl_encoded_copy(record, group.bytes, &out->bytes);
        if (!admission->setup.has_commit_order)
            copy->place = (sl_transaction_place){0};
        else if (config != NULL && !copy->is_unreadable)
            show_transaction(config, &out->bytes, copy,
                             (sl_bytes){group.bytes + record->id.offset, record->id.size});
    }
    return SL_OK;
}

/* Takes records up to `through`. It goes past the usual size to finish a commit time, but not to
 * twice that size. Gives the commit time of its last record. */
static sl_status release_batch(sl_admission *admission, sl_time through, sl_admission_writer *write,
                               void *context, sl_time *last, sl_error *err) {
    sl_record_batch *out = admission->released;
    size_t batch_bytes = admission->setup.batch_bytes;
    sl_time next = sl_held_records_first_time(&admission->held);
    do {
        *last = next;
        SL_TRY(release_group(admission, err));
        next = sl_held_records_first_time(&admission->held);
    } while (next != SL_TIME_MAX && next <= through &&
             out->bytes.size < (next == *last ? 2 : 1) * batch_bytes);
    charge(admission);
    SL_TRY(write(context, out, err));
    out->sinks[0].count = 0;
    sl_buffer_reset(&out->bytes, KEPT_BATCHES * batch_bytes);
    return SL_OK;
}

static sl_status release_in_commit_order(sl_admission *admission, sl_admission_writer *write,
                                         void *context, sl_error *err) {
    admission->due_through =
        SL_MIN(admission->read_through, admission->setup.checkpoint->copies.gate);
    if (!sl_admission_has_due(admission))
        return SL_OK;
    sl_time last;
    SL_TRY(release_batch(admission, admission->due_through, write, context, &last, err));
    while (sl_held_records_first_time(&admission->held) == last)
        SL_TRY(release_batch(admission, last, write, context, &last, err));
    return SL_OK;
}

sl_status sl_admission_release(sl_admission *admission, sl_admission_writer *write, void *context,
                               sl_error *err) {
    if (admission->setup.has_commit_order)
        return release_in_commit_order(admission, write, context, err);
    if (SL_LIKELY(admission->due_through == admission->setup.checkpoint->copies.gate))
        return SL_OK;
    admission->due_through = admission->setup.checkpoint->copies.gate;
    SL_TRY(sl_gate_release(admission->gate, err));
    charge(admission);
    for (sl_time last; sl_admission_has_due(admission);)
        SL_TRY(release_batch(admission, admission->due_through, write, context, &last, err));
    return SL_OK;
}

sl_status sl_admission_catch_up(sl_admission *admission, sl_error *err) {
    if (!admission->setup.has_commit_order)
        return SL_OK;
    sl_time first_held = sl_held_records_first_time(&admission->held);
    SL_TRY(sl_gate_raise(admission->gate, SL_MIN(admission->due_through, first_held - 1), err));
    charge(admission);
    return SL_OK;
}
