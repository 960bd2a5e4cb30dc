/* The conformance suite behind `spanline plugin-test`. It plays the worker's part towards one
 * plugin, with records of its own. Thread: the process's only one, since it forks. */
#pragma once

#include "base/options/settings.h"
#include "base/text/timestamp.h"
#include "conformance/sample_records.h"

enum { SL_SUITE_MAX_CRASHES = 200 };

/* All that it points to outlives the suite. */
typedef struct sl_suite_setup {
    const char *path;            /* Ends with .so, and has a slash. */
    const sl_settings *settings; /* Each has one value. */
    int64_t seed, crashes, timeout_ms;
    bool keeps_files;
    /* What a process needs around its use of a sink. */
    void (*start_services)(void), (*stop_services)(void);
} sl_suite_setup;

/* What the first checks learn about the plugin, for the others to use. */
typedef struct sl_plugin_facts {
    sl_error complaint; /* About the settings, which are the user's to put right; or SL_OK. */
    bool accepts[SL_SAMPLE_FORMAT_COUNT][SL_ENCODING_JSON + 1];
    bool has_commit_order[SL_SAMPLE_FORMAT_COUNT];
    sl_row_request rows;
    bool is_mirror; /* It takes typed rows, and has SL_SINK_MIRRORS_TABLES. */
    sl_delivery delivery;
    bool has_validate, has_check, has_read_back, has_wants_rows, has_scratch_path;
} sl_plugin_facts;

typedef struct sl_suite {
    sl_suite_setup setup;
    char *directory;        /* Temporary. */
    sl_plugin_facts *facts; /* Shared with the children. */
    uint32_t run_id, trial_count;
    sl_time start;
} sl_suite;

/* What a check that did not fail has to say. A zeroed one is a pass with no remark. */
typedef struct sl_outcome {
    bool is_skipped;
    sl_buffer remark;
} sl_outcome;

typedef struct sl_check {
    const char *name;
    sl_status (*run)(sl_suite *suite, sl_outcome *outcome, sl_error *err);
} sl_check;

/* Each list ends with a zeroed check. Those of the plugin's tables come first, and nothing may run
 * after one of them has failed. Those of its behaviour do not depend on each other. */
extern const sl_check sl_table_checks[], sl_behaviour_checks[];

/* Opens no sink, but may be left out like a check of behaviour. */
SL_MUST_USE sl_status sl_check_bad_settings(sl_suite *suite, sl_outcome *outcome, sl_error *err);

/* Owns: the caller closes the suite, on failure too. */
SL_MUST_USE sl_status sl_suite_open(sl_suite *suite, sl_suite_setup setup, sl_error *err);
void sl_suite_close(sl_suite *suite);

/* The first of `formats`, a bit for each, and the first encoding, that the plugin and its settings
 * accept together. An *encoding that is not -1 is the only one to try. False if there are none. */
bool sl_suite_choose_format(const sl_suite *suite, uint32_t formats, int32_t *format,
                            sl_encoding *encoding);

/* A number below `bound` that follows from the seed, the round and the draw alone. */
uint32_t sl_suite_random(const sl_suite *suite, uint64_t round, uint64_t draw, uint32_t bound);

/* Gives SL_OK. */
sl_status sl_outcome_skip(sl_outcome *outcome, const char *reason);

#define SL_ANY_FORMAT UINT32_MAX
