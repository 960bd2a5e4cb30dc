#include "sink_model.h"

#include <inttypes.h>

#include "support.h"

static bool covers(const sl_checkpoint *checkpoint, const model_stream *stream,
                   const model_record *record) {
    const sl_partition *partition =
        sl_checkpoint_find(checkpoint, stream->partitions[record->partition].token);
    if (partition == NULL)
        return record->time < checkpoint->low_watermark;
    return sl_partition_is_finished(partition) ||
           sl_position_covers(&partition->position, record->time, record->identity);
}

void model_sink_begin(model_sink *sink, const sl_checkpoint *checkpoint, const model_sink *donor) {
    const model_stream *stream = sink->stream;
    sink->has_begun = true;
    for (size_t i = 0; i < stream->record_count; i++) {
        const model_record *record = &stream->records[i];
        if (record->time < stream->start || !covers(checkpoint, stream, record))
            continue;
        require(record->rank == sink->versions[record->key]++,
                "lost: a new sink would get a change of key %zu, but not a later one", record->key);
        require(donor != NULL && (record->rank < donor->versions[record->key] ||
                                  !((donor->taken & ~donor->in_snapshot) >> record->key & 1)),
                "lost: a new sink starts after a change that no sink has had");
    }
}

static void check_change(const model_sink *sink, model_message change) {
    size_t due = sink->versions[change.key] + 1;
    bool may_repeat = sink->delivery == SL_AT_LEAST_ONCE;
    if (sink->in_snapshot >> change.key & 1)
        require(may_repeat && !change.row.exists,
                "reordered: key %zu got a change before its snapshot row", change.key);
    else
        require(change.row.version == due || (may_repeat && change.row.version < due),
                "%s: key %zu got its change %zu, but %zu was due",
                change.row.version < due ? "repeated" : "lost or reordered", change.key,
                change.row.version, due);
}

static void check_row(const model_sink *sink, model_message read) {
    size_t had = sink->versions[read.key];
    require(read.row.version >= had, "reordered: key %zu went back from version %zu to %zu",
            read.key, had, read.row.version);
    if (read.kind == MESSAGE_BACKFILL)
        require(read.row.version == had, "reordered: key %zu got its row before its change %zu",
                read.key, had + 1);
    else
        require(sink->delivery == SL_AT_LEAST_ONCE || !(sink->known >> read.key & 1),
                "reordered: the snapshot row of key %zu was not its first record", read.key);
}

static void note_covered(model_sink *sink, size_t key) {
    sink->in_snapshot &= ~(1u << key);
    sink->owed &= ~(1u << key);
    sink->requested &= ~(1u << key);
}

void model_sink_take(model_sink *sink, model_message message) {
    const model_stream *stream = sink->stream;
    size_t key = message.key;
    if (message.kind == MESSAGE_DROPPED) {
        require(stream->tables[model_stream_table_of(stream, key)].dropped <= stream->now,
                "lost: the table of key %zu was given up, but is still there", key);
        if (sink->in_snapshot >> key & 1)
            sink->versions[key] = model_stream_row(stream, key, SL_TIME_MAX).version;
        note_covered(sink, key);
        return;
    }
    require(message.time >= sink->reported,
            "a record at %" PRId64 " came after the low watermark %" PRId64, message.time,
            sink->reported);
    if (message.kind == MESSAGE_CHANGE) {
        check_change(sink, message);
    } else {
        check_row(sink, message);
        note_covered(sink, key);
    }
    sink->known |= 1u << key;
    sink->versions[key] = SL_MAX(sink->versions[key], message.row.version);
    if (!message.is_unsent)
        sink->rows[key] = message.row;
}

void model_sink_check_has_all_before(const model_sink *sink, sl_time time) {
    const model_stream *stream = sink->stream;
    key_set followed = sink->taken & ~sink->in_snapshot;
    for (size_t i = 0; i < stream->record_count && stream->records[i].time < time; i++) {
        const model_record *record = &stream->records[i];
        require(record->time < stream->start || !(followed >> record->key & 1) ||
                    record->rank < sink->versions[record->key],
                "lost: a record at %" PRId64 ", below %" PRId64, record->time, time);
    }
}

void model_sink_check_is_whole(const model_sink *sink, sl_time end) {
    const model_stream *stream = sink->stream;
    model_sink_check_has_all_before(sink, end + 1);
    for (size_t key = 0; key < stream->key_count; key++) {
        if (!(sink->taken >> key & 1) ||
            stream->tables[model_stream_table_of(stream, key)].dropped != SL_TIME_MAX)
            continue;
        require(!((sink->in_snapshot | sink->owed | sink->requested) >> key & 1),
                "lost: key %zu was never read", key);
        /* An earlier run may have gone past a bounded read's end. */
        if (end < stream->horizon || !(sink->known >> key & 1))
            continue;
        model_row ours = sink->rows[key], truth = model_stream_row(stream, key, end);
        require(ours.exists == truth.exists && (!ours.exists || ours.version == truth.version),
                "key %zu differs from the database", key);
    }
}
