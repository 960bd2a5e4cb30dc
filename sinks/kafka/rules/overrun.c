#include "overrun.h"

#include <stdio.h>

#include "base/bytes.h"

void overrun_note_record(transaction_load *load, const sl_record *record) {
    if (record->is_stamp)
        return;
    /* Rows that were read from a table share a time, but can be committed in parts. */
    if (!load->is_writing && load->write_count++ > 0)
        load->is_divisible |=
            record->commit_micros != load->last_micros || record->transaction_count == 0;
    load->is_writing = true;
    load->last_micros = record->commit_micros;
    if (record->transaction_count <= load->largest_count)
        return;
    load->largest_count = record->transaction_count;
    load->largest_micros = record->commit_micros;
    snprintf(load->largest_id, sizeof load->largest_id, "%.*s", SL_SPAN(record->transaction));
}

void overrun_end_write(transaction_load *load) {
    load->is_writing = false;
}

bool overrun_note_failure(overrun_count *count, const transaction_load *load,
                          transaction_times times) {
    bool is_whole = load->largest_count > 0 && !load->is_divisible;
    bool ran_out = times.failed_ms - times.began_ms >= times.timeout_ms;
    bool brokers_worked = times.worked_ms - times.began_ms >= times.timeout_ms / 2;
    if (!is_whole || !ran_out || !brokers_worked)
        return false;
    if (count->commit_micros != load->largest_micros)
        *count = (overrun_count){.commit_micros = load->largest_micros};
    if (++count->attempts < OVERRUN_MAX_ATTEMPTS)
        return false;
    *count = (overrun_count){0};
    return true;
}
