#include "engine/recovery/export_import.h"

#include "base/text/base64.h"
#include "checkpoint/codec.h"
#include "config/connect_properties.h"
#include "engine/recovery/offsets.h"
#include "engine/recovery/staged_output.h"

/* Export ---------------------------------------------------------------------------------------*/

static json_t *to_base64(sl_bytes bytes) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    sl_base64_encode(&text, bytes);
    return json_string(sl_buffer_text(&text));
}

static json_t *sink_to_json(const char *name, sl_checkpoint *checkpoint, sl_bytes note) {
    SL_AUTO(sl_entries_free) sl_entries entries = {0};
    sl_checkpoint_encode_all(checkpoint, &entries);
    json_t *by_key = json_object();
    SL_FOR_EACH (entry, &entries.all)
        if (entry->value.data != NULL)
            json_object_setn_new(by_key, entry->key.data, entry->key.size, to_base64(entry->value));
    return json_pack("{s:o,s:o,s:o}", "name", sl_json_text(name), "note", to_base64(note),
                     "entries", by_key);
}

static sl_bytes note_of(const sl_startup *startup, const sl_sink_checkpoints *resumed) {
    if (resumed->type != NULL && startup->notes[resumed - startup->resume_sinks.items].size > 0)
        return startup->notes[resumed - startup->resume_sinks.items];
    SL_FOR_EACH (each, &startup->saved.sinks)
        if (strcmp(each->name, resumed->name) == 0)
            return sl_buffer_bytes(&each->note);
    return SL_LITERAL("");
}

/* Opening a transactional sink fences its writer, and gives what that has committed. */
static sl_status ask_sinks(sl_startup *startup, sl_error *err) {
    for (size_t i = 0; i < startup->config->sinks.count; i++)
        if (startup->config->sinks.items[i].delivery == SL_TRANSACTIONAL)
            SL_TRY(sl_sink_open(&startup->sinks[i], err));
    SL_TRY(sl_startup_read_restored(startup, err));
    return sl_resume_choose_own(&startup->resume_sinks, err);
}

sl_status sl_export_state(const sl_connector_config *config, sl_store *store, json_t *tasks,
                          sl_error *err) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    uint64_t generation = 0;
    for (uint32_t task = 0, count = 1; task < count; task++) {
        sl_connector_config of_task = sl_connector_config_for(config, task);
        SL_AUTO(sl_store_release) sl_store *claimed = NULL;
        SL_TRY(sl_store_claim(store, &(sl_claim){.connector = config->name, .task = task}, &claimed,
                              err));
        SL_AUTO(sl_startup_free)
        sl_startup startup = {.config = &of_task, .store = claimed, .task_events = &task_events};
        SL_TRY(sl_startup_take_over(&startup, err));
        /* Finish staged output here, or both this worker and the importing one would try to. */
        for (size_t i = 0; i < config->sinks.count; i++)
            SL_TRY(sl_staged_output_finish_sink(&startup, i, err));
        count = startup.saved.task_count;
        /* One of an older generation goes along as it is, for its notes. */
        bool is_current = sl_resume_latest_generation(&startup.resume_sinks) >= generation;
        if (is_current)
            SL_TRY(ask_sinks(&startup, err));
        json_t *sinks = json_array();
        json_array_append_new(tasks, json_pack("{s:I,s:o}", "epoch",
                                               (json_int_t)startup.saved.epoch, "sinks", sinks));
        SL_FOR_EACH (resumed, &startup.resume_sinks) {
            sl_checkpoint *checkpoint = is_current ? resumed->chosen : resumed->stored;
            if (checkpoint == NULL)
                continue;
            generation = SL_MAX(generation, checkpoint->header.generation);
            json_array_append_new(
                sinks, sink_to_json(resumed->name, checkpoint, note_of(&startup, resumed)));
        }
    }
    return generation > 0 ? SL_OK : sl_fail(err, SL_FATAL, "it has no stored position");
}

/* Import ---------------------------------------------------------------------------------------*/

typedef struct arrival {
    uint32_t task;
    const char *sink;
    sl_checkpoint *checkpoint;
    sl_buffer note;
} arrival;

typedef SL_VECTOR(arrival) arrivals;

static void arrivals_free(arrivals *all) {
    SL_FOR_EACH (each, all) {
        sl_checkpoint_free(&each->checkpoint);
        sl_buffer_free(&each->note);
    }
    free(all->items);
}

static bool from_base64(const json_t *text, sl_buffer *bytes) {
    return json_is_string(text) && sl_base64_decode(bytes, sl_text(json_string_value(text)));
}

static sl_status fail_damaged(sl_error *err) {
    return sl_fail(err, SL_FATAL, "the export is damaged; make it again");
}

static sl_status read_sink(const json_t *sink, arrival *arrived, sl_error *err) {
    SL_AUTO(sl_entries_free) sl_entries entries = {0};
    const char *key;
    json_t *text;
    json_object_foreach (json_object_get(sink, "entries"), key, text) {
        SL_AUTO(sl_buffer_free) sl_buffer value = {0};
        if (!from_base64(text, &value))
            return fail_damaged(err);
        sl_entries_put(&entries, sl_text(key), sl_buffer_bytes(&value));
    }
    SL_TRY(sl_checkpoint_decode(&entries, &arrived->checkpoint, err));
    arrived->sink = json_string_value(json_object_get(sink, "name"));
    bool is_whole = arrived->checkpoint != NULL && arrived->sink != NULL &&
                    from_base64(json_object_get(sink, "note"), &arrived->note);
    return is_whole ? SL_OK : fail_damaged(err);
}

static sl_status read_tasks(const json_t *tasks, arrivals *all, uint64_t *generation,
                            sl_error *err) {
    for (uint32_t task = 0; task < SL_MIN(json_array_size(tasks), SL_MAX_TASKS); task++) {
        const json_t *sinks = json_object_get(json_array_get(tasks, task), "sinks");
        for (size_t i = 0; i < json_array_size(sinks); i++) {
            arrival *arrived = SL_PUSH(all);
            *arrived = (arrival){.task = task};
            SL_TRY(read_sink(json_array_get(sinks, i), arrived, err));
            *generation = SL_MAX(*generation, arrived->checkpoint->header.generation);
        }
    }
    return all->count > 0 && json_array_size(tasks) <= SL_MAX_TASKS ? SL_OK : fail_damaged(err);
}

/* An old export, imported once more, would also take back the sinks' notes. */
static sl_status check_not_outrun(const sl_connector_config *config, sl_store *store,
                                  const arrivals *all, sl_error *err) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    sl_time furthest = 0;
    SL_FOR_EACH (each, all)
        furthest = SL_MAX(furthest, each->checkpoint->low_watermark);
    SL_TRY(sl_offsets_read(config, store, &position, err));
    if (position != NULL && position->low_watermark > furthest)
        return sl_fail(err, SL_FATAL,
                       "its position here, %s, is later than the export's, %s. To go back, rewind "
                       "it; to replace it, reset its offsets first",
                       sl_time_format(position->low_watermark).text, sl_time_format(furthest).text);
    return SL_OK;
}

sl_status sl_import_state(const sl_connector_config *config, sl_store *claimed, const json_t *tasks,
                          sl_error *err) {
    SL_AUTO(arrivals_free) arrivals all = {0};
    SL_AUTO(sl_startup_free) sl_startup before = {.config = config, .store = claimed};
    uint64_t exported = 0;
    SL_TRY(read_tasks(tasks, &all, &exported, err));
    SL_TRY(check_not_outrun(config, claimed, &all, err));
    SL_TRY(sl_startup_read_store(&before, err));
    uint64_t generation =
        sl_generation_after(SL_MAX(exported, sl_resume_latest_generation(&before.resume_sinks)));

    SL_AUTO(sl_store_batch_free) sl_store_batch batch = {0};
    SL_FOR_EACH (each, &all) {
        sl_checkpoint_header *header = &each->checkpoint->header;
        if (header->generation == exported && !header->is_reset &&
            strcmp(header->source, config->source_identity) != 0)
            return sl_fail(err, SL_FATAL, "the position is in %s, but the connector here reads %s",
                           header->source, config->source_identity);
        header->generation = header->generation == exported ? generation : 0;
        header->kept_by_sink = false; /* The writer has another name here. */
        header->must_rescale = json_array_size(tasks) > 1 || before.saved.task_count > 1;
        sl_store_update update = {.task = each->task,
                                  .sink = each->sink,
                                  .replaces_all = true,
                                  .note = sl_buffer_bytes(&each->note)};
        sl_checkpoint_encode_all(each->checkpoint, sl_store_batch_add(&batch, update));
    }
    /* A sink's files carry the epochs that they were written in. */
    for (uint32_t task = 0; task < json_array_size(tasks); task++) {
        json_int_t epoch =
            json_integer_value(json_object_get(json_array_get(tasks, task), "epoch"));
        SL_TRY(sl_store_raise_epoch(claimed, config->name, task, (uint64_t)SL_MAX(epoch, 0), err));
    }
    return sl_store_commit(claimed, config->name, batch.items, batch.count, err);
}
