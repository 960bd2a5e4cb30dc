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

/* Whether the whole value stands around the marker at `offset`. */
static bool is_intact(const sl_sample_records *samples, uint32_t serial, sl_bytes found,
                      size_t offset) {
    if (serial >= samples->count || samples->items[serial].marker_offset > offset)
        return false;
    const sl_sample *sample = &samples->items[serial];
    return sl_bytes_start_with(sl_bytes_after(found, offset - sample->marker_offset),
                               sl_sample_records_bytes(samples, sample->record.value));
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

sl_status sl_audit_judge(const sl_audit *audit, sl_expectation expected, sl_error *err) {
    const sl_sample_records *samples = audit->samples;
    SL_AUTO_FREE uint32_t *times_seen = sl_alloc(samples->count * sizeof *times_seen);
    SL_AUTO_FREE uint32_t *latest_of_row = sl_alloc(samples->row_count * sizeof *latest_of_row);
    finding early = {0}, repeated = {0}, lost = {0}, overtaken = {0};
    SL_FOR_EACH (serial, &audit->arrivals) {
        if (times_seen[*serial]++ > 0)
            continue;
        uint32_t *latest = &latest_of_row[*serial % samples->row_count];
        note(&overtaken, *serial < *latest, *serial);
        *latest = SL_MAX(*latest, *serial);
    }
    for (uint32_t serial = 0; serial < samples->count; serial++) {
        bool is_due = serial < expected.due && !expected.refused[serial] &&
                      !samples->items[serial].record.is_tombstone;
        note(&early, times_seen[serial] > 0 && serial >= expected.allowed, serial);
        note(&repeated, times_seen[serial] > 1 && !expected.allows_repeats, serial);
        note(&lost, times_seen[serial] == 0 && is_due, serial);
    }
    SL_AUTO(sl_buffer_free) sl_buffer faults = {0};
    describe(&faults, lost, "lost");
    describe(&faults, repeated, "repeated");
    describe(&faults, early, "visible before their commit");
    describe(&faults, overtaken, "out of their row's order");
    describe(&faults, (finding){audit->damaged_count, audit->first_damaged}, "damaged");
    if (faults.size == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL, "of %" PRIu32 " records%s", samples->count,
                   sl_buffer_text(&faults));
}
