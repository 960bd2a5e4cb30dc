#include "spanner/transaction.h"

#include "base/protobuf.h"
#include "base/timestamp.h"

enum { SELECTOR_SINGLE_USE = 1, SELECTOR_ID = 2, SELECTOR_BEGIN = 3 };
enum { OPTIONS_READ_ONLY = 2 };
enum {
    READ_MIN_TIMESTAMP = 2,
    READ_MAX_STALENESS = 3,
    READ_TIMESTAMP = 4,
    READ_EXACT_STALENESS = 5,
    READ_RETURN_TIMESTAMP = 6,
};
enum { TRANSACTION_ID = 1, TRANSACTION_READ_TIMESTAMP = 2 };

static const char *bound_name(sim_slice read_only) {
    static const char *const names[] = {[READ_MIN_TIMESTAMP] = "min_read_timestamp",
                                        [READ_MAX_STALENESS] = "max_staleness",
                                        [READ_TIMESTAMP] = "read_timestamp",
                                        [READ_EXACT_STALENESS] = "exact_staleness"};
    for (uint32_t field = READ_MIN_TIMESTAMP; field < COUNT_OF(names); field++) {
        if (pb_find(read_only, field).bytes.data != NULL)
            return names[field];
    }
    return "strong";
}

static bool read_options(sim_transaction *out, sim_slice options, sim_status *status) {
    sim_slice read_only = pb_find(options, OPTIONS_READ_ONLY).bytes;
    if (read_only.data == NULL)
        return status_fail(status, CODE_UNIMPLEMENTED,
                           "spanline-sim serves only read-only transactions.");
    sim_slice timestamp = pb_find(read_only, READ_TIMESTAMP).bytes;
    sim_slice staleness = pb_find(read_only, READ_EXACT_STALENESS).bytes;
    int64_t given_us = pb_read_time_us(timestamp.data ? timestamp : staleness);
    if (given_us < 0)
        return status_fail(status, CODE_INVALID_ARGUMENT, "The timestamp bound is negative.");
    *out = (sim_transaction){
        .read_us = timestamp.data ? given_us : clock_now() - given_us,
        .bound = bound_name(read_only),
        .staleness_us = staleness.data ? given_us : 0,
        .is_strong = strcmp(bound_name(read_only), "strong") == 0,
        .returns_timestamp = pb_find(read_only, READ_RETURN_TIMESTAMP).integer != 0,
    };
    return true;
}

bool transaction_check_age(const sim_transaction *transaction, const sim_options *options,
                           sim_status *status) {
    int64_t read_us = transaction->read_us;
    int64_t retention_us = options->version_retention_us != UNSET ? options->version_retention_us
                                                                  : DEFAULT_VERSION_RETENTION_US;
    return (read_us >= clock_now() - retention_us && read_us >= options->versions_since_us) ||
           status_fail(
               status, CODE_FAILED_PRECONDITION,
               "Read-only transaction timestamp %s has exceeded the maximum timestamp staleness",
               timestamp_text(timestamp_at(read_us > 0 ? read_us : 0)).text);
}

bool transaction_begin(sim_transaction *out, sim_slice options, sim_status *status) {
    if (!read_options(out, options, status))
        return false;
    out->is_multi_use = out->returns_id = true;
    return true;
}

bool transaction_select(sim_transaction *out, sim_slice selector, sim_status *status) {
    sim_slice single_use = pb_find(selector, SELECTOR_SINGLE_USE).bytes;
    sim_slice begin = pb_find(selector, SELECTOR_BEGIN).bytes;
    sim_slice id = pb_find(selector, SELECTOR_ID).bytes;
    if (single_use.data != NULL)
        return read_options(out, single_use, status);
    if (begin.data != NULL)
        return transaction_begin(out, begin, status);
    *out = (sim_transaction){.read_us = clock_now(),
                             .bound = id.data ? "id" : "strong",
                             .is_strong = id.data == NULL,
                             .is_multi_use = id.data != NULL};
    if (id.data != NULL && !slice_to_integer(id, &out->read_us))
        return status_fail(status, CODE_NOT_FOUND, "Transaction not found.");
    return true;
}

void transaction_write(sim_buffer *out, const sim_transaction *transaction) {
    if (transaction->returns_id) {
        size_t id = pb_begin(out, TRANSACTION_ID);
        buffer_append_decimal(out, (uint64_t)transaction->read_us);
        pb_end(out, id);
    }
    if (transaction->returns_timestamp)
        pb_write_time(out, TRANSACTION_READ_TIMESTAMP, transaction->read_us);
}
