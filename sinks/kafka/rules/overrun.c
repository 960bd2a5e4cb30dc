#include "overrun.h"

void overrun_note_write(transaction_load *load, int64_t commit_micros) {
    if (load->write_count++ == 0)
        load->commit_micros = commit_micros;
    load->is_divisible |= commit_micros != load->commit_micros;
}

bool overrun_note_failure(overrun_count *count, const transaction_load *load,
                          transaction_times times) {
    bool is_large = load->write_count > 1 && !load->is_divisible;
    bool ran_out = times.failed_ms - times.began_ms >= times.timeout_ms;
    bool brokers_worked = times.worked_ms - times.began_ms >= times.timeout_ms / 2;
    if (!is_large || !ran_out || !brokers_worked)
        return false;
    if (count->commit_micros != load->commit_micros)
        *count = (overrun_count){.commit_micros = load->commit_micros};
    if (++count->attempts < OVERRUN_MAX_ATTEMPTS)
        return false;
    *count = (overrun_count){0};
    return true;
}
