#include "checkpoint/codec.h"

#include <endian.h>

#include "base/hash.h"
#include "checkpoint/copies_codec.h"
#include "checkpoint/quiet.h"
#include "spanline/checkpoint.pb-c.h"

/* A checkpoint is written in the oldest format that can hold it. */
enum { PLAIN_FORMAT = 1, SEALED_FORMAT = 2, COPYING_FORMAT = 3, QUIET_FORMAT = 4 };
enum { LATEST_FORMAT = QUIET_FORMAT };
/* About a page of a query, since each commit puts the last part again. */
enum { PART_IDENTITIES = 1024 };

#define HEADER_KEY SL_LITERAL("header")
#define PARTITION_PREFIX SL_LITERAL("partition/")

static uint64_t hash_entry(sl_bytes key, sl_bytes value) {
    return XXH3_64bits_withSeed(value.data, value.size, sl_hash(key)) | 1;
}

static sl_bytes partition_key(sl_buffer *key, const char *token) {
    key->size = 0;
    sl_buffer_add(key, PARTITION_PREFIX);
    sl_buffer_add(key, sl_text(token));
    return sl_buffer_bytes(key);
}

static char *part_key(const char *token, size_t part) {
    return sl_format("passed/%zu/%s", part, token);
}

static void delete_parts(sl_entries *entries, const char *token, size_t first, size_t end) {
    for (size_t part = first; part < end; part++) {
        SL_AUTO_FREE char *key = part_key(token, part);
        sl_entries_put(entries, sl_text(key), (sl_bytes){0});
    }
}

/* NULL if the position is stored as it is. */
static const sl_seal *seal_for(const sl_checkpoint *checkpoint, const sl_position *position) {
    return checkpoint->seal.id != 0 && sl_position_is_scan(position) ? &checkpoint->seal : NULL;
}

/* Adds up to a part's worth of the passed identities. */
static void add_passed(sl_buffer *out, const sl_position *position, const sl_seal *seal,
                       size_t first) {
    for (size_t i = first; i < SL_MIN(first + PART_IDENTITIES, position->count); i++) {
        sl_identity identity =
            seal != NULL ? sl_seal_identity(seal, position->passed[i]) : position->passed[i];
        uint64_t words[] = {htole64(identity.low), htole64(identity.high)};
        sl_buffer_add(out, (sl_bytes){(char *)words, sizeof words});
    }
}

/* Returns its hash. */
static uint64_t put_part(sl_entries *entries, const sl_partition *partition, const sl_seal *seal,
                         size_t part) {
    SL_AUTO_FREE char *key = part_key(partition->token, part);
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    add_passed(&value, &partition->position, seal, part * PART_IDENTITIES);
    sl_entries_put(entries, sl_text(key), sl_buffer_bytes(&value));
    return hash_entry(sl_text(key), sl_buffer_bytes(&value));
}

static uint64_t hash_place(const sl_position *position) {
    return sl_position_is_scan(position) ? sl_hash(sl_buffer_bytes(&position->cursor))
                                         : (uint64_t)position->time;
}

/* While a position stays in its place, identities only join at the end. So a full part is put once,
 * and a poll that finds nothing new puts none. */
static void put_parts(sl_entries *entries, sl_partition *partition, const sl_seal *seal) {
    sl_saved_parts *saved = &partition->saved_parts;
    size_t identities = partition->position.count;
    size_t count =
        identities > PART_IDENTITIES ? (identities + PART_IDENTITIES - 1) / PART_IDENTITIES : 0;
    delete_parts(entries, partition->token, count, saved->count);
    uint64_t place = count > 0 ? hash_place(&partition->position) : 0;
    if (count == 0 || saved->identities == 0 || saved->place != place)
        *saved = (sl_saved_parts){.place = place};
    if (count == 0 || saved->identities == identities)
        return;
    for (size_t part = saved->identities / PART_IDENTITIES; part < count; part++) {
        saved->hash = saved->full_hash + put_part(entries, partition, seal, part);
        if (part < identities / PART_IDENTITIES)
            saved->full_hash = saved->hash;
    }
    saved->count = count;
    saved->identities = identities;
}

static void put_partition(sl_entries *entries, sl_bytes key, sl_partition *partition,
                          sl_time low_watermark, const sl_seal *seal) {
    put_parts(entries, partition, seal);
    SL_AUTO(sl_buffer_free) sl_buffer passed = {0};
    if (partition->saved_parts.count == 0)
        add_passed(&passed, &partition->position, seal, 0);
    SL_AUTO(sl_buffer_free) sl_buffer sealed = {0};
    if (seal != NULL)
        sl_seal_add(seal, &sealed, sl_buffer_bytes(&partition->position.cursor));
    Spanline__Partition message = SPANLINE__PARTITION__INIT;
    message.start = partition->start;
    message.time = partition->position.time;
    message.passed = (ProtobufCBinaryData){passed.size, (uint8_t *)passed.data};
    message.passed_parts = (uint32_t)partition->saved_parts.count;
    const sl_buffer *cursor = seal != NULL ? &sealed : &partition->position.cursor;
    message.cursor = (ProtobufCBinaryData){cursor->size, (uint8_t *)cursor->data};
    message.finished = sl_partition_is_finished(partition);
    message.drained = partition->drained;
    message.quiet = partition->is_quiet;
    message.destinations = partition->destinations.items;
    message.n_destinations = partition->destinations.count;
    message.sources = partition->sources.items;
    message.n_sources = partition->sources.count;
    /* Parents matter until it has moved, and for as long as a copy may be moved back to its start.
     */
    if (partition->position.time == partition->start || partition->start >= low_watermark) {
        message.parents = partition->parents.items;
        message.n_parents = partition->parents.count;
    }
    partition->saved_hash = hash_entry(key, sl_entries_put_message(entries, key, &message.base)) +
                            partition->saved_parts.hash;
    partition->saved_time = partition->position.time;
    partition->unsaved = false;
}

/* A reader that ignored the copies would then leave rows out, or repeat changes. */
static bool is_copying(const sl_checkpoint *checkpoint) {
    return checkpoint->copies.snapshot_time != 0 || checkpoint->copies.gate != SL_TIME_MAX ||
           checkpoint->ahead_count > 0 || sl_copies_have_running(&checkpoint->copies, false);
}

void sl_checkpoint_encode_header(const sl_checkpoint *checkpoint, sl_entries *entries) {
    const sl_checkpoint_header *header = &checkpoint->header;
    Spanline__Header message = SPANLINE__HEADER__INIT;
    message.source = header->source;
    message.generation = header->generation;
    message.commits = header->commits;
    message.sinks = header->sinks.items;
    message.n_sinks = header->sinks.count;
    message.sink_type = header->sink_type;
    message.start = header->start;
    message.letters_since = header->letters_since;
    message.low_watermark = checkpoint->low_watermark;
    message.quiet_time = checkpoint->quiet_time;
    message.retention_ms = header->retention_ms;
    message.assignment_epoch = header->assignment_epoch;
    message.tasks = header->tasks;
    message.must_rescale = header->must_rescale;
    message.is_reset = header->is_reset;
    message.kept_by_sink = header->kept_by_sink;
    message.has_staged_output = header->has_staged_output;
    message.digest = checkpoint->tables_hash;
    message.seal_id = checkpoint->unopened_seal_id;
    SL_FOR_EACH (partition, &checkpoint->partitions) {
        message.digest += (*partition)->saved_hash;
        if (seal_for(checkpoint, &(*partition)->position) != NULL)
            message.seal_id = checkpoint->seal.id;
    }
    if (checkpoint->seal.id != 0 && sl_copies_hold_keys(&checkpoint->copies))
        message.seal_id = checkpoint->seal.id;
    uint32_t but_for_quiet = is_copying(checkpoint) ? COPYING_FORMAT
                             : message.seal_id != 0 ? SEALED_FORMAT
                                                    : PLAIN_FORMAT;
    message.format_version = checkpoint->quiet_time != 0 ? QUIET_FORMAT : but_for_quiet;
    /* With several tasks, an older reader loads each partition as at the low watermark or later.
     * A quiet partition has no record between there and its position, so nothing is repeated. */
    message.oldest_reader = header->tasks > 1 ? but_for_quiet : message.format_version;
    sl_entries_put_message(entries, HEADER_KEY, &message.base);
}

static void put_table(sl_checkpoint *checkpoint, const sl_entry *table) {
    const sl_entry *old = sl_entries_find(&checkpoint->tables, table->key);
    if (old != NULL && sl_bytes_equal(old->value, table->value))
        return;
    if (old != NULL)
        checkpoint->tables_hash -= hash_entry(old->key, old->value);
    checkpoint->tables_hash += hash_entry(table->key, table->value);
    *SL_PUSH(&checkpoint->unsaved_tables) =
        old != NULL ? (size_t)(old - checkpoint->tables.all.items) : checkpoint->tables.all.count;
    sl_entries_put(&checkpoint->tables, table->key, table->value);
}

void sl_checkpoint_put_tables(sl_checkpoint *checkpoint, const sl_entries *tables) {
    SL_FOR_EACH (table, &tables->all)
        put_table(checkpoint, table);
}

void sl_checkpoint_forget_tables(sl_checkpoint *checkpoint) {
    sl_entries_free(&checkpoint->tables);
    checkpoint->unsaved_tables.count = 0;
    checkpoint->tables_hash = 0;
}

/* Other tasks' partitions are not saved as they move, and so are loaded as at the low watermark.
 * Once a bounded read has covered that time too, the watermark would fall if they were. */
static void mark_unsaved_if_drained(sl_checkpoint *checkpoint) {
    if (checkpoint->header.tasks <= 1 || checkpoint->saved_drained == checkpoint->low_watermark ||
        sl_checkpoint_covered_through(checkpoint) != checkpoint->low_watermark)
        return;
    checkpoint->saved_drained = checkpoint->low_watermark;
    SL_FOR_EACH (partition, &checkpoint->partitions)
        (*partition)->unsaved = true;
}

/* True if it added any, or a time in the header has moved. */
static bool put_unsaved(sl_checkpoint *checkpoint, sl_entries *entries) {
    sl_checkpoint_settle(checkpoint);
    mark_unsaved_if_drained(checkpoint);
    sl_time saved_quiet_time = checkpoint->quiet_time;
    sl_quiet_review(checkpoint);
    SL_AUTO(sl_buffer_free) sl_buffer key = {0};
    SL_FOR_EACH (gone, &checkpoint->forgotten) {
        sl_entries_put(entries, partition_key(&key, gone->token), (sl_bytes){0});
        delete_parts(entries, gone->token, 0, gone->parts);
        free(gone->token);
    }
    checkpoint->forgotten.count = 0;
    for (size_t i = 0; i < checkpoint->partitions.count; i++) {
        sl_partition *partition = checkpoint->partitions.items[i];
        if (partition->unsaved)
            put_partition(entries, partition_key(&key, partition->token), partition,
                          checkpoint->low_watermark, seal_for(checkpoint, &partition->position));
    }
    SL_AUTO(sl_entries_free) sl_entries copies = {0};
    sl_copies_encode(&checkpoint->copies, &checkpoint->seal, &copies);
    sl_checkpoint_put_tables(checkpoint, &copies);
    SL_FOR_EACH (place, &checkpoint->unsaved_tables) {
        const sl_entry *table = &checkpoint->tables.all.items[*place];
        sl_entries_put(entries, table->key, table->value);
    }
    bool has_changed = key.size > 0 || checkpoint->unsaved_tables.count > 0 ||
                       checkpoint->low_watermark != checkpoint->saved_low_watermark ||
                       checkpoint->quiet_time != saved_quiet_time;
    checkpoint->unsaved_tables.count = 0;
    checkpoint->saved_low_watermark = checkpoint->low_watermark;
    return has_changed;
}

void sl_checkpoint_mark_unsaved(sl_checkpoint *checkpoint) {
    SL_FOR_EACH (partition, &checkpoint->partitions) {
        (*partition)->unsaved = true;
        (*partition)->saved_parts.identities = 0;
    }
    sl_copies_mark_unsaved(&checkpoint->copies);
    checkpoint->unsaved_tables.count = 0;
    for (size_t place = 0; place < checkpoint->tables.all.count; place++)
        *SL_PUSH(&checkpoint->unsaved_tables) = place;
}

void sl_checkpoint_encode_all(sl_checkpoint *checkpoint, sl_entries *entries) {
    sl_checkpoint_mark_unsaved(checkpoint);
    put_unsaved(checkpoint, entries);
    sl_checkpoint_encode_header(checkpoint, entries);
}

void sl_checkpoint_encode_changes(sl_checkpoint *checkpoint, sl_entries *entries) {
    if (!put_unsaved(checkpoint, entries))
        return;
    checkpoint->header.commits++;
    sl_checkpoint_encode_header(checkpoint, entries);
}

static bool read_passed(ProtobufCBinaryData passed, sl_position *position) {
    uint64_t words[2];
    for (size_t at = 0; at + sizeof words <= passed.len; at += sizeof words) {
        memcpy(words, passed.data + at, sizeof words);
        if (words[0] == 0)
            return false;
        sl_position_add(position, (sl_identity){le64toh(words[0]), le64toh(words[1])});
    }
    return passed.len % sizeof words == 0;
}

static bool read_parts(sl_partition *partition, const sl_entries *entries, size_t count) {
    sl_saved_parts *saved = &partition->saved_parts;
    for (; saved->count < count; saved->count++) {
        SL_AUTO_FREE char *key = part_key(partition->token, saved->count);
        const sl_entry *part = sl_entries_find(entries, sl_text(key));
        if (part == NULL || part->value.data == NULL ||
            !read_passed((ProtobufCBinaryData){part->value.size, (uint8_t *)part->value.data},
                         &partition->position))
            return false;
        saved->hash += hash_entry(part->key, part->value);
    }
    partition->saved_hash += saved->hash;
    return true;
}

static bool read_partition(sl_checkpoint *checkpoint, const sl_entries *entries,
                           const sl_entry *entry) {
    SL_AUTO_FREE char *token = sl_bytes_dup(sl_bytes_after(entry->key, PARTITION_PREFIX.size));
    Spanline__Partition *message =
        spanline__partition__unpack(NULL, entry->value.size, (const uint8_t *)entry->value.data);
    bool sound = message != NULL && message->start >= 0 && message->time >= message->start &&
                 sl_checkpoint_find(checkpoint, token) == NULL;
    if (sound) {
        sl_string_list parents = {.items = message->parents, .count = message->n_parents};
        sl_partition *partition = sl_checkpoint_add(checkpoint, token, message->start, &parents);
        partition->position.time = partition->saved_time = message->time;
        partition->is_quiet = message->quiet;
        if (message->finished)
            sl_partition_set_phase(partition, SL_PARTITION_FINISHED);
        partition->drained = message->drained;
        partition->destinations = sl_string_list_copy(
            &(sl_string_list){.items = message->destinations, .count = message->n_destinations});
        partition->sources = sl_string_list_copy(
            &(sl_string_list){.items = message->sources, .count = message->n_sources});
        partition->unsaved = false;
        partition->saved_hash = hash_entry(entry->key, entry->value);
        sl_buffer_add(&partition->position.cursor,
                      (sl_bytes){(char *)message->cursor.data, message->cursor.len});
        sound = read_passed(message->passed, &partition->position) &&
                read_parts(partition, entries, message->passed_parts);
    }
    spanline__partition__free_unpacked(message, NULL);
    return sound;
}

/* Neither quiet partitions nor those of other tasks are saved each time that they move. */
static void catch_up(sl_partition *partition, const Spanline__Header *header) {
    sl_time least = SL_MAX(partition->is_quiet ? header->quiet_time : 0,
                           header->tasks > 1 ? header->low_watermark : 0);
    if (!sl_partition_is_finished(partition) && partition->position.time < least)
        sl_partition_reach(partition, least);
}

static bool read_checkpoint(sl_checkpoint *checkpoint, const Spanline__Header *header,
                            const sl_entries *entries) {
    sl_string_list sinks = {.items = header->sinks, .count = header->n_sinks};
    checkpoint->header = (sl_checkpoint_header){.source = sl_strdup(header->source),
                                                .sink_type = sl_strdup(header->sink_type),
                                                .sinks = sl_string_list_copy(&sinks),
                                                .generation = header->generation,
                                                .commits = header->commits,
                                                .kept_by_sink = header->kept_by_sink,
                                                .has_staged_output = header->has_staged_output,
                                                .is_reset = header->is_reset,
                                                .tasks = header->tasks,
                                                .assignment_epoch = header->assignment_epoch,
                                                .retention_ms = header->retention_ms,
                                                .must_rescale = header->must_rescale,
                                                .letters_since = header->letters_since,
                                                .start = header->start};
    checkpoint->unopened_seal_id = header->seal_id;
    checkpoint->quiet_time = header->quiet_time;
    uint64_t digest = 0;
    SL_FOR_EACH (entry, &entries->all) {
        if (entry->value.data == NULL || sl_bytes_equal(entry->key, HEADER_KEY))
            continue;
        /* Other kinds of key are a later version's, and that version allows ignoring them. */
        if (sl_bytes_start_with(entry->key, PARTITION_PREFIX) &&
            !read_partition(checkpoint, entries, entry))
            return false;
        bool is_of_copies = sl_is_copies_entry(entry->key);
        if (is_of_copies && !sl_copies_decode(&checkpoint->copies, entry, header->seal_id != 0))
            return false;
        if (is_of_copies || sl_bytes_start_with(entry->key, SL_LITERAL(SL_TABLE_ENTRY_PREFIX)))
            put_table(checkpoint, entry);
        digest += hash_entry(entry->key, entry->value);
    }
    checkpoint->unsaved_tables.count = 0;
    SL_FOR_EACH (each, &checkpoint->partitions)
        catch_up(*each, header);
    sl_checkpoint_settle(checkpoint);
    checkpoint->saved_low_watermark = checkpoint->low_watermark;
    return digest == header->digest && checkpoint->low_watermark == header->low_watermark &&
           checkpoint->low_watermark != SL_TIME_MAX;
}

static bool has_any_value(const sl_entries *entries) {
    SL_FOR_EACH (entry, &entries->all)
        if (entry->value.data != NULL)
            return true;
    return false;
}

sl_status sl_checkpoint_decode(const sl_entries *entries, sl_checkpoint **checkpoint,
                               sl_error *err) {
    *checkpoint = NULL;
    if (!has_any_value(entries))
        return SL_OK;
    const sl_entry *entry = sl_entries_find(entries, HEADER_KEY);
    Spanline__Header *header =
        entry != NULL && entry->value.data != NULL
            ? spanline__header__unpack(NULL, entry->value.size, (const uint8_t *)entry->value.data)
            : NULL;

    sl_status status = SL_OK;
    *checkpoint = sl_checkpoint_new();
    if (header != NULL && header->oldest_reader > LATEST_FORMAT)
        status = sl_fail(err, SL_FATAL,
                         "the checkpoint has format %u, and this spanline reads up to %d; run the "
                         "newer version that wrote it",
                         header->format_version, LATEST_FORMAT);
    else if (header == NULL || !read_checkpoint(*checkpoint, header, entries))
        status = sl_fail(err, SL_FATAL,
                         "the checkpoint is damaged or incomplete; restore it from a backup, or "
                         "give the connector a new name to start anew");
    spanline__header__free_unpacked(header, NULL);
    if (status != SL_OK)
        sl_checkpoint_free(checkpoint);
    return status;
}
