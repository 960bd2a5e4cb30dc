#include "conformance/audit.h"

#include <inttypes.h>

enum { MAX_ARRIVALS_PER_RECORD = 64 };

void sl_audit_free(sl_audit *audit) {
    free(audit->arrivals.items);
}

static void arrive(sl_audit *audit, uint32_t serial) {
    if (audit->arrivals.count < (size_t)audit->samples->count * MAX_ARRIVALS_PER_RECORD)
        *SL_PUSH(&audit->arrivals) = serial;
}

/* Whether all that the sink must keep stands around the marker at `offset`. */
static bool is_intact(const sl_sample_records *samples, uint32_t serial, sl_bytes found,
                      size_t offset) {
    if (serial >= samples->count || samples->items[serial].marker_offset > offset)
        return false;
    const sl_sample *sample = &samples->items[serial];
    return sample->marked.size > 0 &&
           sl_bytes_start_with(sl_bytes_after(found, offset - sample->marker_offset),
                               sl_sample_records_bytes(samples, sample->marked));
}

static uint32_t read_serial(sl_bytes text) {
    uint32_t serial = 0;
    for (size_t i = 0; i < text.size && sl_is_digit(text.data[i]); i++)
        serial = SL_MIN(serial * 10 + (uint32_t)(text.data[i] - '0'), SL_SAMPLE_MAX_RECORDS);
    return serial;
}

void sl_audit_visit(void *state, sl_bytes found) {
    sl_audit *audit = state;
    const sl_sample_records *samples = audit->samples;
    const sl_sample *named = sl_sample_records_find(samples, found);
    audit->has_ids |= named != NULL;
    if (named != NULL)
        arrive(audit, (uint32_t)(named - samples->items));

    sl_bytes prefix = sl_text(samples->marker_prefix), rest = found;
    for (const char *marker;
         rest.size > 0 && (marker = memmem(rest.data, rest.size, prefix.data, prefix.size));) {
        size_t offset = (size_t)(marker - found.data);
        rest = sl_bytes_after(found, offset + prefix.size);
        uint32_t serial = read_serial(rest);
        if (is_intact(samples, serial, found, offset))
            arrive(audit, serial);
        else if (audit->damaged_count++ == 0)
            audit->first_damaged = serial;
    }
}

typedef struct finding {
    uint32_t count, first;
} finding;

static void note(finding *kind, bool applies, uint32_t serial) {
    if (applies && kind->count++ == 0)
        kind->first = serial;
}

static void describe(sl_buffer *out, finding kind, const char *what) {
    if (kind.count > 0)
        sl_buffer_printf(out, ", %" PRIu32 " %s (first number %" PRIu32 ")", kind.count, what,
                         kind.first);
}

typedef struct findings {
    finding lost, repeated, early, overtaken, stale, undeleted;
} findings;

static findings judge_changes(const sl_audit *audit, sl_expectation expected) {
    const sl_sample_records *samples = audit->samples;
    SL_AUTO_FREE uint32_t *times_seen = sl_alloc(samples->count * sizeof *times_seen);
    SL_AUTO_FREE uint32_t *latest_of_row = sl_alloc(samples->count * sizeof *latest_of_row);
    findings found = {0};
    SL_FOR_EACH (serial, &audit->arrivals) {
        if (times_seen[*serial]++ > 0)
            continue;
        uint32_t *latest = &latest_of_row[samples->items[*serial].row];
        note(&found.overtaken, *serial < *latest, *serial);
        *latest = SL_MAX(*latest, *serial);
    }
    for (uint32_t serial = 0; serial < samples->count; serial++) {
        const sl_sample *sample = &samples->items[serial];
        bool can_be_seen =
            !sample->record.is_tombstone && (sample->marked.size > 0 || audit->has_ids);
        bool is_due = serial < expected.due && !expected.refused[serial] && can_be_seen;
        note(&found.early, times_seen[serial] > 0 && serial >= expected.allowed, serial);
        note(&found.repeated, times_seen[serial] > 1 && !expected.allows_repeats, serial);
        note(&found.lost, times_seen[serial] == 0 && is_due, serial);
    }
    return found;
}

typedef struct mirrored_row {
    uint32_t last_due;  /* The serial of its last change that is due, or 0. */
    bool is_due;        /* That change leaves a row. */
    bool may_be_absent; /* It, or a later one that is allowed, is a DELETE. */
    bool is_seen;
} mirrored_row;

/* Each row must be as its last due change left it, or as a later one did that is allowed. */
static findings judge_mirror(const sl_audit *audit, sl_expectation expected) {
    const sl_sample_records *samples = audit->samples;
    SL_AUTO_FREE mirrored_row *rows = sl_alloc(samples->count * sizeof *rows);
    for (uint32_t serial = 0; serial < SL_MIN(expected.allowed, samples->count); serial++) {
        if (expected.refused[serial])
            continue;
        mirrored_row *row = &rows[samples->items[serial].row];
        bool is_delete = samples->items[serial].record.operation == SL_DELETE;
        if (serial < expected.due)
            *row = (mirrored_row){.last_due = serial, .is_due = !is_delete};
        row->may_be_absent |= is_delete;
    }
    findings found = {0};
    SL_FOR_EACH (serial, &audit->arrivals) {
        mirrored_row *row = &rows[samples->items[*serial].row];
        bool is_delete = samples->items[*serial].record.operation == SL_DELETE;
        note(&found.repeated, row->is_seen, *serial);
        note(&found.early, *serial >= expected.allowed, *serial);
        note(&found.stale, *serial < row->last_due && row->is_due, *serial);
        note(&found.undeleted, is_delete || (*serial < row->last_due && !row->is_due), *serial);
        row->is_seen = true;
    }
    for (const mirrored_row *row = rows; row < rows + samples->count; row++)
        note(&found.lost, row->is_due && !row->may_be_absent && !row->is_seen, row->last_due);
    return found;
}

sl_status sl_audit_judge(const sl_audit *audit, sl_expectation expected, sl_error *err) {
    findings found =
        expected.is_mirrored ? judge_mirror(audit, expected) : judge_changes(audit, expected);
    SL_AUTO(sl_buffer_free) sl_buffer faults = {0};
    describe(&faults, found.lost, "lost");
    describe(&faults, found.repeated, "repeated");
    describe(&faults, found.early, "visible before their commit");
    describe(&faults, found.overtaken, "out of their row's order");
    describe(&faults, found.stale, "kept in place of their row's later change");
    describe(&faults, found.undeleted, "kept after their row's DELETE");
    describe(&faults, (finding){audit->damaged_count, audit->first_damaged}, "damaged");
    if (faults.size == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL, "of %" PRIu32 " records%s", audit->samples->count,
                   sl_buffer_text(&faults));
}
