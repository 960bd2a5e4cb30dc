#include "cli/verify/sink_position.h"

#include "engine/recovery/offsets.h"
#include "engine/recovery/startup.h"

/* Only after all the checkpoints, since one task's may cover what another has just committed. */
static sl_status read_notes(const sl_connector_config *connector, size_t sink_index,
                            sl_store *store, sl_sink_position *position, sl_error *err) {
    for (uint32_t task = 0, count = 1; task < count; task++) {
        sl_connector_config of_task = sl_connector_config_for(connector, task);
        SL_AUTO(sl_startup_free) sl_startup startup = {.config = &of_task, .store = store};
        SL_TRY(sl_startup_read_store(&startup, err));
        count = startup.saved.task_count;
        sl_buffer note = {0};
        sl_buffer_add(&note, startup.notes[sink_index]);
        *SL_PUSH(&position->notes) = (sl_bytes){note.data, note.size};
    }
    return SL_OK;
}

sl_status sl_sink_position_read(const sl_connector_config *connector, const sl_sink_config *sink,
                                sl_store *store, sl_sink_position *position, sl_error *err) {
    SL_AUTO(sl_task_merge_free) sl_task_merge all = {0};
    size_t index = (size_t)(sink - connector->sinks.items);
    /* The store's copy of a transactional sink's checkpoint is never ahead of its own. */
    SL_TRY(sl_offsets_choose(connector, store, true, &all, err));
    const sl_sink_checkpoints *own = &all.sinks.items[index];
    if (own->origin != SL_RESUME_OWN || own->chosen->header.is_reset)
        return sl_fail(err, SL_FATAL,
                       "no position is stored for it, so there is no time to compare at. Run the "
                       "worker first, or verify where its state_dir is");
    const sl_copies *copies = &own->chosen->copies;
    position->time = SL_MAX(own->chosen->low_watermark - 1, copies->consistent_at);
    position->is_copying =
        sl_checkpoint_is_in_snapshot(own->chosen) || sl_copies_have_running(copies, false);
    return read_notes(connector, index, store, position, err);
}

void sl_sink_position_free(sl_sink_position *position) {
    SL_FOR_EACH (note, &position->notes)
        free((char *)note->data);
    free(position->notes.items);
    *position = (sl_sink_position){0};
}
