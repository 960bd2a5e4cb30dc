/* Plays the host to the real file.so, over a temporary directory, and reads the output back with
 * avro-c or the Parquet reader. Every record is {"n": its number, "pad": text}. A misstep fails the
 * running test. */
#pragma once

#include <stdatomic.h>

#include "support.h"

/* Two schemas with the same encoding and different fingerprints. */
extern const sl_schema fake_schema, fake_other_schema;

typedef struct sl_context fake_host;
struct sl_context {
    const sl_sink_plugin *plugin;
    char *home, *path; /* The sink's path is inside home, and does not exist at first. */
    void *config;
    sl_setup setup;
    sl_sink *sink;
    sl_error err;
    uint64_t epoch;        /* The stored one. */
    sl_buffer note;        /* The saved one. */
    sl_buffer flushed;     /* The note of the last flush. */
    sl_string_list tables; /* By table_index. */
    const sl_schema *schema;
    int64_t commit_micros, complete_micros, watermark_micros;
    size_t pad_bytes;
    bool is_pad_random; /* So that it does not compress. Only for Avro. */
    bool flush_requested;
    size_t refused_count;
    atomic_bool interrupted;
    atomic_bool is_holding; /* While it is, asking whether the host has interrupted blocks. */
};

/* A cmocka fixture whose state is a fake_host: connector "bank", sink "lake", Avro, and the
 * options' defaults. */
int fake_host_set_up(void **state);
int fake_host_tear_down(void **state);
#define FAKE_HOST_TEST(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, fake_host_set_up, fake_host_tear_down)

/* Another worker of a cluster, with the first one's options and path but a state of its own.
 * Owns: the caller passes it to fake_peer_free. */
fake_host *fake_peer_new(const fake_host *first, uint32_t task);
void fake_peer_free(fake_host **peer);

/* A number in the option's own unit, or the name of a choice. */
void fake_set_number(fake_host *host, const char *option, int64_t value);
void fake_set_choice(fake_host *host, const char *option, const char *choice);

/* Single calls on the plugin. */
sl_status fake_check(fake_host *host);
sl_status fake_open(fake_host *host);
/* Records first to first + count - 1, in one batch. */
sl_status fake_write(fake_host *host, const char *table, int64_t first, int64_t count);
sl_status fake_write_record(fake_host *host, const sl_record *record);
sl_status fake_flush(fake_host *host, bool last);
void fake_save(fake_host *host);
sl_status fake_publish(fake_host *host);
void fake_close(fake_host *host);

/* Sequences that must succeed: flush, save and publish; open and commit; last commit and close. */
void fake_commit(fake_host *host);
void fake_start(fake_host *host);
void fake_stop(fake_host *host);

/* Paths of the files that match a glob below the sink's path, in name order. A * matches no
 * leading dot. Owns: the caller frees the list. */
sl_string_list fake_files(const fake_host *host, const char *pattern);
size_t fake_count_files(const fake_host *host, const char *pattern);
size_t fake_count_dot_files(const fake_host *host);

typedef SL_VECTOR(int64_t) number_list;
/* Adds the numbers of the file's records, of which there must be some. */
void fake_read_numbers(const char *path, number_list *numbers);
/* The matching files, in name order, hold exactly the records 0 to count - 1. */
void fake_expect_records(const fake_host *host, const char *pattern, int64_t count);
/* What the watermark file says, in microseconds; -1 if there is none. */
int64_t fake_watermark(const fake_host *host);
void fake_expect_error(const fake_host *host, sl_status status, sl_status expected,
                       const char *part_of_message);
