#include "engine/sink/dead_letter_resend.h"

#include <inttypes.h>

#include "base/hash.h"
#include "encode/format.h"
#include "encode/schema.h"
#include "engine/sink/sink_handle.h"
#include "state/local_store.h"

enum { LETTERS_PER_COMMIT = 500, BYTES_PER_COMMIT = 16 << 20, MAX_ATTEMPTS = 16 };

typedef struct resend {
    const sl_connector_config *connector;
    sl_sink_config config; /* The sink's, under another name. */
    sl_dead_letter_store letter_store;
    bool is_forced;
    sl_resend_counts *counts;

    sl_store *store; /* Locks out a second resend, and keeps a staged sink's note. */
    sl_task_events task_events;
    sl_dead_letters letters;
    size_t next;                /* The letters before it are sent, or were refused again. */
    sl_string_list table_names; /* Of the letters. */

    sl_sink_handle sink;
    sl_table_routes tables;
    sl_map table_cache;
    SL_VECTOR(sl_schema *) schemas;
    sl_string_list refused_ids; /* Since the last commit. */
} resend;

static sl_status on_refused(void *owner, const sl_record *record, const char *reason,
                            sl_error *err) {
    resend *self = owner;
    sl_string_list_add(&self->refused_ids, record->id);
    return sl_sink_put_letter(&self->letter_store, &self->config, record, reason, err);
}

/* A sink may keep a schema's address until it is closed. */
static sl_status find_schema(resend *self, sl_bytes json, const sl_schema **found, sl_error *err) {
    SL_FOR_EACH (known, &self->schemas) {
        *found = *known;
        if (sl_bytes_equal((*known)->json, json))
            return SL_OK;
    }
    sl_schema *added = *SL_PUSH(&self->schemas) = sl_alloc(sizeof *added);
    *found = added;
    return sl_schema_parse(json, added, err);
}

static sl_status pack_details(resend *self, const sl_letter_details *details,
                              sl_record_batch *batch, sl_encoded *encoded, sl_error *err) {
    SL_TRY(find_schema(self, sl_buffer_bytes(&details->schema), &encoded->schema, err));
    encoded->routing = sl_record_batch_add_bytes(batch, sl_buffer_bytes(&details->routing));
    encoded->place = details->place;
    if (details->key_schema.size == 0)
        return SL_OK;
    encoded->has_null_key = details->has_null_key;
    encoded->format_key = sl_record_batch_add_bytes(batch, sl_buffer_bytes(&details->format_key));
    return find_schema(self, sl_buffer_bytes(&details->key_schema), &encoded->key_schema, err);
}

/* Whether its value is a tombstone or JSON's null, which Connect's JSON may wrap with a schema. */
static bool is_bare_delete(const sl_dead_letter *letter, sl_bytes value) {
    sl_bytes wrapped_null = SL_LITERAL(",\"payload\":null}");
    if (letter->value_bytes < 0)
        return true;
    if (letter->operation != SL_DELETE || letter->encoding != SL_ENCODING_JSON)
        return false;
    return sl_bytes_equal(value, SL_LITERAL("null")) ||
           (sl_bytes_start_with(value, SL_LITERAL("{\"schema\":{")) &&
            value.size > wrapped_null.size &&
            sl_bytes_equal(sl_bytes_after(value, value.size - wrapped_null.size), wrapped_null));
}

/* A change that could not be encoded is kept in the format mod, whatever the sink's. */
static bool is_in_other_format(const resend *self, const sl_encoded *encoded) {
    const sl_format_ops *untyped = sl_formats[SL_FORMAT_MOD];
    return self->config.format_config.format != untyped &&
           encoded->schema->fingerprint == untyped->fixed_schema()->fingerprint;
}

static void keep_letter(resend *self, const sl_dead_letter *letter) {
    sl_string_list_add(&self->refused_ids, sl_text(letter->id));
    sl_log_scope log = {.connector = self->connector->name};
    sl_time_text time = sl_time_format(letter->commit_micros * SL_MICROSECOND);
    if (sl_format_config_has_events(&self->config.format_config))
        sl_log(&log, SL_LOG_WARN,
               "%s is no event, so it is kept. If its row is to be sent, insert it again in "
               "Spanner; or, where settings were the cause, mend them and send its commit time, "
               "%s, with `spanline replay`. Then delete the letter",
               letter->path, time.text);
    else
        sl_log(
            &log, SL_LOG_WARN,
            "%s is in the format \"mod\", which is not the sink's, so it is kept. Once its value "
            "can be read, send its commit time, %s, with `spanline replay`, and delete it",
            letter->path, time.text);
}

/* An event needs a sink that routes it, and such a sink can route nothing else. */
static sl_status check_kind(const resend *self, const sl_dead_letter *letter, bool is_event,
                            sl_error *err) {
    const sl_format_config *config = &self->config.format_config;
    if (is_event == sl_format_config_has_events(config))
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "%s is %s event of an outbox, and the sink's format is now \"%s\"; set it back "
                   "for the replay",
                   letter->path, is_event ? "an" : "no", config->format->name);
}

static bool is_whole(const sl_table_schema *table, const sl_cell *row) {
    for (size_t i = 0; row != NULL && i < table->column_count; i++)
        if (row[i].state == SL_CELL_NOT_CAPTURED)
            return false;
    return true;
}

/* Whether an UPDATE has as much of its rows as a sink with this config is promised. */
static bool has_enough(const sl_format_config *config, const sl_table_schema *table,
                       sl_typed_rows rows) {
    if (config->omits_old_values)
        rows.before = NULL;
    else if (rows.before == NULL)
        return false;
    return config->rows == SL_ROWS_CAPTURED ||
           (is_whole(table, rows.before) && is_whole(table, rows.after));
}

/* Typed rows are for the plugins that ask for them, and those can read nothing else. */
static sl_status check_rows(resend *self, const sl_dead_letter *letter,
                            const sl_table_schema *table, sl_bytes value, sl_error *err) {
    if ((table != NULL) != sl_format_config_gives_cells(&self->config.format_config))
        return sl_fail(err, SL_FATAL,
                       "%s was kept for a sink that takes %s, and a %s sink does not; set the "
                       "sink's type back for the replay",
                       letter->path, table != NULL ? "typed rows" : "a format", self->config.type);
    if (table == NULL)
        return SL_OK;
    sl_time_text time = sl_time_format(letter->commit_micros * SL_MICROSECOND);
    sl_typed_rows rows;
    if (!sl_cells_read(table, value, &self->sink.context.cells, &rows) ||
        (letter->operation == SL_DELETE ? rows.before : rows.after) == NULL)
        return sl_fail(err, SL_FATAL,
                       "%s is damaged, as its value does not fit its schema. Delete it, and send "
                       "its commit time, %s, with `spanline replay`",
                       letter->path, time.text);
    if (letter->operation == SL_UPDATE && !has_enough(&self->config.format_config, table, rows))
        return sl_fail(err, SL_FATAL,
                       "%s has less of its rows than the sink takes now. Set the sink's settings "
                       "back for the replay; or delete it, and send its commit time, %s, with "
                       "`spanline replay`",
                       letter->path, time.text);
    return SL_OK;
}

static sl_bytes value_of(const sl_record_batch *batch, const sl_encoded *encoded) {
    return (sl_bytes){sl_buffer_bytes(&batch->bytes).data + encoded->value.offset,
                      encoded->value.size};
}

static sl_status pack(resend *self, const sl_dead_letter *letter, sl_record_batch *batch,
                      sl_error *err) {
    if (letter->encoding != self->config.format_config.encoding)
        return sl_fail(err, SL_FATAL,
                       "%s is in %s, and the sink's encoding is now %s; set it back for the replay",
                       letter->path, sl_encoding_names[letter->encoding],
                       sl_encoding_names[self->config.format_config.encoding]);
    sl_encoded encoded = {
        .table = sl_table_routes_get(&self->tables, &self->table_cache, sl_text(letter->table)),
        .operation = letter->operation,
        .commit_time = letter->commit_micros * SL_MICROSECOND,
        .id = sl_record_batch_add_bytes(batch, sl_text(letter->id)),
        .is_tombstone = letter->value_bytes < 0};
    if (encoded.table == NULL)
        return sl_fail(err, SL_FATAL,
                       "the letters are of over %d tables; run this again for the rest",
                       SL_MAX_TABLES);
    encoded.key = sl_record_batch_add_bytes(batch, sl_text(letter->key));
    encoded.value.offset = batch->bytes.size;
    SL_AUTO(sl_letter_details_free) sl_letter_details details = {0};
    SL_TRY(sl_dead_letter_read(&self->letter_store, letter, &batch->bytes, &details, err));
    encoded.value.size = batch->bytes.size - encoded.value.offset;
    bool is_event = details.routing.size > 0;
    if (!is_event && !(self->config.traits & SL_SINK_SENDS_KEYS) &&
        is_bare_delete(letter, value_of(batch, &encoded)))
        return sl_fail(err, SL_FATAL,
                       "%s is a delete of which only its key names the row, and a %s sink sends "
                       "no keys. Give the sink a type that does, such as kafka, for the replay, or "
                       "apply the delete by hand and remove the file",
                       letter->path, self->config.type);
    if (pack_details(self, &details, batch, &encoded, err) != SL_OK)
        return sl_wrap(err, "%s", letter->path);

    if (is_in_other_format(self, &encoded)) {
        keep_letter(self, letter);
        return SL_OK;
    }
    SL_TRY(check_kind(self, letter, is_event, err));
    SL_TRY(check_rows(self, letter, encoded.schema->table, value_of(batch, &encoded), err));
    *SL_PUSH(&batch->sinks[0]) = encoded;
    return SL_OK;
}

/* `last_id` is the entry that a transactional sink needs in order to commit at all. */
static sl_status commit(resend *self, const char *last_id, bool last, sl_error *err) {
    SL_AUTO(sl_entries_free) sl_entries changes = {0};
    if (last_id != NULL)
        sl_entries_put(&changes, SL_LITERAL("last-sent"), sl_text(last_id));
    sl_store_update update = {.sink = self->config.name, .entries = &changes};
    SL_TRY(sl_sink_flush(&self->sink, &changes, (sl_commit_times){0}, last, &update.note, err));
    SL_TRY(sl_store_commit(self->store, self->connector->name, &update, 1, err));
    return sl_sink_publish(&self->sink, err);
}

static void release_batch(sl_record_batch **batch) {
    sl_record_batch_free(*batch);
}

static sl_status send_some(resend *self, sl_error *err) {
    SL_AUTO(release_batch) sl_record_batch *batch = sl_record_batch_new(1);
    const sl_dead_letter *letters = self->letters.items;
    size_t end = self->next;
    sl_string_list_free(&self->refused_ids);
    while (end < self->letters.count && end - self->next < LETTERS_PER_COMMIT &&
           batch->bytes.size < BYTES_PER_COMMIT)
        SL_TRY(pack(self, &letters[end++], batch, err));

    if (batch->sinks[0].count > 0)
        SL_TRY(sl_sink_write(&self->sink, &(sl_batch){batch, &batch->sinks[0]}, err));
    SL_TRY(commit(self, letters[end - 1].id, false, err));
    for (; self->next < end; self->next++) {
        bool refused = sl_string_list_has(&self->refused_ids, letters[self->next].id);
        ++*(refused ? &self->counts->refused : &self->counts->sent);
        if (!refused)
            SL_TRY(sl_dead_letter_remove(&self->letter_store, &letters[self->next], err));
    }
    return sl_dead_letter_store_sync(&self->letter_store, err);
}

static sl_status open_and_send(resend *self, sl_error *err) {
    SL_TRY(sl_sink_open(&self->sink, err));
    SL_TRY(commit(self, NULL, false, err));
    while (self->next < self->letters.count)
        SL_TRY(send_some(self, err));
    return commit(self, NULL, true, err);
}

static sl_status attempt(resend *self, sl_error *err) {
    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    SL_TRY(sl_store_raise_epoch(self->store, self->connector->name, 0, 0, err));
    SL_TRY(sl_store_load(self->store, self->connector->name, 0, &saved, err));
    sl_bytes note =
        saved.sinks.count > 0 ? sl_buffer_bytes(&saved.sinks.items[0].note) : (sl_bytes){0};

    sl_sink_init(&self->sink, self->connector, &self->config, &self->task_events, saved.epoch,
                 note);
    self->sink.setup.tables =
        (sl_strings){(const char *const *)self->table_names.items, self->table_names.count};
    self->sink.setup.flags |= SL_SETUP_NO_WATERMARK;
    self->sink.context.on_refused = on_refused;
    self->sink.context.owner = self;
    sl_status status = open_and_send(self, err);
    sl_sink_destroy(&self->sink);
    return status;
}

/* Beside the letters, unless they are in a bucket. Then it is in state_dir, if there is one. */
static sl_status open_store(resend *self, sl_error *err) {
    const char *state_dir = self->connector->worker->state_dir;
    if (self->letter_store.gcs != NULL && state_dir == NULL)
        return sl_store_open(NULL, SL_STORE_MEMORY, &self->store, err);
    SL_AUTO_FREE char *directory = self->letter_store.gcs == NULL
                                       ? sl_format("%s/.replay", self->letter_store.place)
                                       : sl_format("%s/dead-letter-replays/%016" PRIx64, state_dir,
                                                   sl_hash(sl_text(self->letter_store.place)));
    return sl_store_open(directory, SL_STORE_WRITE, &self->store, err);
}

/* A letter is encoded already, so a filter or mask that has been added since cannot be applied. */
static sl_status check_hides_the_same(const resend *self, const sl_dead_letter *letter,
                                      sl_error *err) {
    uint64_t hiding = sl_format_config_hiding_digest(&self->config.format_config, letter->table);
    if (sl_sink_takes_table(&self->config, letter->table) &&
        (hiding == 0 || hiding == letter->hiding))
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "%s may show more of table %s than the sink's filters and masks do now, so no "
                   "letter was sent. Delete it and send its commit time, %s, with `spanline "
                   "replay`; or add --force to send it as it is",
                   letter->path, letter->table,
                   sl_time_format(letter->commit_micros * SL_MICROSECOND).text);
}

static sl_status run(resend *self, sl_error *err) {
    SL_TRY(sl_dead_letters_list(&self->letter_store, &self->letters, err));
    if (self->letters.count == 0)
        return SL_OK;
    SL_TRY(open_store(self, err));
    /* Again, since another resend may have ended just before the lock was taken. */
    sl_dead_letters_free(&self->letters);
    SL_TRY(sl_dead_letters_list(&self->letter_store, &self->letters, err));
    SL_FOR_EACH (letter, &self->letters) {
        if (!self->is_forced)
            SL_TRY(check_hides_the_same(self, letter, err));
        if (!sl_string_list_has(&self->table_names, letter->table))
            sl_string_list_add(&self->table_names, sl_text(letter->table));
    }

    /* A sink may need an attempt for each letter, to learn which its server will not take. */
    for (size_t left = SL_MIN(2 + self->letters.count, MAX_ATTEMPTS);; left--) {
        sl_status status = attempt(self, err);
        if (status != SL_RETRY || left == 1)
            return status;
        sl_log(&(sl_log_scope){.connector = self->connector->name}, SL_LOG_WARN, "%s; trying again",
               err->message);
    }
}

sl_status sl_dead_letter_resend(const sl_connector_config *connector, const sl_sink_config *config,
                                bool is_forced, sl_resend_counts *counts, sl_error *err) {
    sl_connector_config resending = sl_connector_config_for(connector, connector->task);
    resending.keeps_newer = !is_forced;
    /* No configured sink can have this name, as it has a dot. */
    SL_AUTO_FREE char *name = sl_format("%s.dead-letters", config->name);
    resend self = {.connector = &resending,
                   .config = *config,
                   .letter_store = sl_sink_letter_store(connector, config, NULL),
                   .is_forced = is_forced,
                   .counts = counts};
    self.config.name = name;
    /* Letters keep their places in their transactions, but come without the rest of them. */
    self.config.order = SL_ORDER_ROW;
    sl_task_events_init(&self.task_events);
    sl_table_routes_init(&self.tables, connector);

    sl_status status = run(&self, err);

    SL_FOR_EACH (schema, &self.schemas) {
        sl_schema_free(*schema);
        free(*schema);
    }
    free(self.schemas.items);
    sl_string_list_free(&self.refused_ids);
    sl_string_list_free(&self.table_names);
    sl_map_free(&self.table_cache);
    sl_table_routes_destroy(&self.tables);
    sl_dead_letters_free(&self.letters);
    sl_task_events_destroy(&self.task_events);
    sl_store_close(self.store);
    sl_dead_letter_store_free(&self.letter_store);
    return status;
}
