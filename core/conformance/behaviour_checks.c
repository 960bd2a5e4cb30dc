/* The checks that open sinks. Each has trials of its own. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/file.h"
#include "conformance/driver.h"

#define AUTO_TRIAL SL_AUTO(sl_trial_free) sl_trial
#define TEN_TIMES(text) text text text text text text text text text text

enum {
    /* Enough for a life to have four flushes between its first and its last. */
    RECORDS = 72,
    PARALLEL_SINKS = 4,
    LARGE_BYTES = 700 << 10,
    HUGE_BYTES = 11 << 20, /* More than Pub/Sub takes, or Kafka as it comes. */
    HUGE_RECORDS = 8,
    ANY_ENCODING = -1,
    STEP_RECORDS = 2, /* One for each table. */
    MAX_STEP_LIVES = 400,
};

static const char *const usual_tables[] = {"Accounts", "Orders"};
static const char *const odd_tables[] = {"audit.Events",
                                         "../up",
                                         "a/b",
                                         ".hidden",
                                         "two words",
                                         "Größe表",
                                         "\"quoted\\",
                                         "line\nbreak",
                                         "%s%n",
                                         "ORDERS",
                                         TEN_TIMES(TEN_TIMES("Long"))};

static const sl_sample_plan usual_plan = {.tables = {usual_tables, SL_COUNT(usual_tables)},
                                          .encoding = ANY_ENCODING};

/* Steps ----------------------------------------------------------------------------------------*/

static sl_status start(sl_suite *suite, sl_sample_plan plan, sl_trial **trial, sl_error *err) {
    SL_ASSERT(sl_suite_choose_format(suite, SL_ANY_FORMAT, &plan.format, &plan.encoding));
    return sl_trial_new(suite, plan, trial, err);
}

static sl_status expect_success(const sl_trial *trial, sl_error *err) {
    return trial->failure.status == SL_OK ? SL_OK : (*err = trial->failure).status;
}

static sl_status live(sl_trial *trial, sl_life life, sl_error *err) {
    SL_TRY(sl_driver_live(&trial, 1, life, err));
    return expect_success(trial, err);
}

static sl_status audit(sl_trial *trial, uint32_t due, sl_error *err) {
    if (!trial->suite->facts->has_read_back)
        return SL_OK;
    SL_TRY(sl_driver_audit(trial, due, err));
    return expect_success(trial, err);
}

/* Audits after a life that was cut short. A sink that is not staged is judged once it has
 * recovered: it may have left half a record, or a transaction that holds its readers back. */
static sl_status audit_if_staged(sl_trial *trial, sl_error *err) {
    return trial->suite->facts->delivery == SL_STAGED ? audit(trial, 0, err) : SL_OK;
}

static sl_status finish(sl_trial *trial, uint32_t until, sl_error *err) {
    SL_TRY(live(trial, (sl_life){.until = until}, err));
    return audit(trial, until, err);
}

/* Records of every kind ------------------------------------------------------------------------*/

#define ENCODED_FORMATS ((1u << SL_FORMAT_COUNT) - 1)

/* One life, in the first of `formats` that the sink accepts. */
static sl_status deliver(sl_suite *suite, sl_sample_plan plan, uint32_t formats, bool may_refuse,
                         sl_outcome *outcome, sl_error *err) {
    if (!sl_suite_choose_format(suite, formats, &plan.format, &plan.encoding))
        return sl_outcome_skip(outcome, suite->facts->rows != SL_WANTS_ENCODED
                                            ? "it takes typed rows, and never gets such records"
                                            : "the plugin or its settings rule such records out");
    AUTO_TRIAL *trial = NULL;
    SL_TRY(sl_trial_new(suite, plan, &trial, err));
    trial->may_refuse = may_refuse;
    SL_TRY(finish(trial, RECORDS, err));
    if (trial->refusal_count > 0)
        sl_buffer_printf(&outcome->remark, "it refused %" PRIu32 " of %d records",
                         trial->refusal_count, RECORDS);
    return SL_OK;
}

static sl_status check_avro(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.encoding = SL_ENCODING_AVRO;
    return deliver(suite, plan, ENCODED_FORMATS, false, outcome, err);
}

static sl_status check_json(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.encoding = SL_ENCODING_JSON;
    return deliver(suite, plan, ENCODED_FORMATS, false, outcome, err);
}

static sl_status check_table_names(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.tables = (sl_strings){odd_tables, SL_COUNT(odd_tables)};
    plan.hides_tables = true; /* A sink may refuse their records, but must open. */
    return deliver(suite, plan, SL_ANY_FORMAT, true, outcome, err);
}

static sl_status check_tombstones(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.has_tombstones = true;
    return deliver(suite, plan, ENCODED_FORMATS, true, outcome, err);
}

static sl_status check_large_records(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.large_bytes = LARGE_BYTES;
    return deliver(suite, plan, SL_ANY_FORMAT, true, outcome, err);
}

static bool has_table_schemas(const sl_format_ops *format) {
    return format->describe != NULL && !(format->setup_flags & SL_SETUP_FIXED_SCHEMA);
}

static bool has_own_keys(const sl_format_ops *format) {
    return format->write_key != NULL;
}

/* A bit for each format that has the trait. */
static uint32_t formats_where(bool (*has_trait)(const sl_format_ops *format)) {
    uint32_t formats = 0;
    for (int32_t i = 0; i < SL_SAMPLE_FORMAT_COUNT; i++)
        formats |= (uint32_t)has_trait(sl_sample_format(i)) << i;
    return formats;
}

static sl_status check_schema_changes(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.changes_schemas = true;
    return deliver(suite, plan, formats_where(has_table_schemas), true, outcome, err);
}

static sl_status check_format_keys(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    return deliver(suite, usual_plan, formats_where(has_own_keys), false, outcome, err);
}

/* The lifecycle --------------------------------------------------------------------------------*/

static sl_status check_empty(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    return live(trial, (sl_life){.until = 0}, err);
}

static sl_status check_reopen(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    SL_TRY(live(trial, (sl_life){.until = RECORDS}, err));
    return finish(trial, 2 * RECORDS, err);
}

static sl_status run_together(sl_suite *suite, sl_trial **trials, sl_error *err) {
    for (size_t i = 0; i < PARALLEL_SINKS; i++)
        SL_TRY(start(suite, usual_plan, &trials[i], err));
    SL_TRY(sl_driver_live(trials, PARALLEL_SINKS, (sl_life){.until = RECORDS}, err));
    for (size_t i = 0; i < PARALLEL_SINKS; i++) {
        SL_TRY(expect_success(trials[i], err));
        SL_TRY(audit(trials[i], RECORDS, err));
    }
    return SL_OK;
}

static sl_status check_parallel(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_buffer_printf(&outcome->remark, "%d sinks in one process", PARALLEL_SINKS);
    sl_trial *trials[PARALLEL_SINKS] = {0};
    sl_status status = run_together(suite, trials, err);
    for (size_t i = 0; i < PARALLEL_SINKS; i++)
        sl_trial_free(&trials[i]);
    return status;
}

static sl_status check_check(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    if (!suite->facts->has_check)
        return sl_outcome_skip(outcome, "it has no check");
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    SL_TRY(sl_driver_check(trial, err));
    SL_TRY(expect_success(trial, err));
    if (rmdir(trial->scratch) != 0)
        return sl_fail(err, SL_FATAL, "check must write nothing, and it left files behind");
    SL_TRY(sl_make_directories(trial->scratch, err));
    SL_TRY(live(trial, (sl_life){.until = RECORDS, .runs_check = true}, err));
    return audit(trial, RECORDS, err);
}

/* Failures -------------------------------------------------------------------------------------*/

static sl_status check_bad_path(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    if (!suite->facts->has_scratch_path)
        return sl_outcome_skip(outcome, "no required path was left unset");
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    /* Nothing can be made below a plain file, not even by root. */
    if (rmdir(trial->scratch) != 0 || mknod(trial->scratch, S_IFREG | S_IRUSR, 0) != 0)
        return sl_fail_errno(err, errno, "put a file at %s", trial->scratch);
    SL_TRY(sl_driver_live(&trial, 1, (sl_life){.until = RECORDS}, err));
    if (trial->failure.status == SL_OK)
        return sl_fail(err, SL_FATAL, "every call succeeded with a path that cannot exist");
    return SL_OK;
}

static sl_status check_early_close(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    static const sl_ending endings[] = {SL_END_UNFLUSHED, SL_END_UNSAVED, SL_END_UNPUBLISHED};
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    for (size_t i = 0; i < SL_COUNT(endings); i++) {
        SL_TRY(
            live(trial, (sl_life){.until = trial->written + RECORDS, .ending = endings[i]}, err));
        SL_TRY(audit_if_staged(trial, err));
    }
    return finish(trial, trial->written, err);
}

static sl_status check_interruption(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    (void)outcome;
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    sl_life life = {.until = RECORDS, .ending = SL_END_INTERRUPTED};
    SL_TRY(sl_driver_live(&trial, 1, life, err));
    if (trial->failure.status == SL_FATAL) {
        *err = trial->failure;
        return sl_wrap(err, "an interrupted call may give SL_RETRY, not SL_FATAL");
    }
    return finish(trial, RECORDS, err);
}

static sl_status check_refusals(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    sl_sample_plan plan = usual_plan;
    plan.large_bytes = HUGE_BYTES;
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, plan, &trial, err));
    trial->may_refuse = true;
    /* First as with on_error = "fail", and then as with "dead-letter". */
    sl_life strict = {.until = HUGE_RECORDS, .stops_on_refusal = true};
    SL_TRY(sl_driver_live(&trial, 1, strict, err));
    SL_TRY(finish(trial, HUGE_RECORDS, err));
    sl_buffer_printf(&outcome->remark, "it %s a record of %d MiB",
                     trial->refusal_count > 0 ? "refused" : "had no need to refuse",
                     HUGE_BYTES >> 20);
    return SL_OK;
}

static sl_status check_lost_state(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    if (suite->facts->delivery == SL_AT_LEAST_ONCE)
        return sl_outcome_skip(outcome, "it matters only for exactly once");
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    SL_TRY(live(trial, (sl_life){.until = RECORDS}, err));
    trial->epoch = trial->note_size = 0;
    if (suite->facts->delivery == SL_TRANSACTIONAL)
        return finish(trial, 2 * RECORDS, err);

    /* Killed if it opens, before it can do harm. */
    sl_life life = {.until = RECORDS, .crash = {.moment = SL_BEFORE, .call = SL_CALL_FIRST_FLUSH}};
    SL_TRY(sl_driver_live(&trial, 1, life, err));
    if (trial->failure.status != SL_FATAL)
        return sl_fail(err, SL_FATAL,
                       "open must give SL_FATAL when it has output and no note, or records repeat");
    return audit(trial, RECORDS, err);
}

/* The guarantee --------------------------------------------------------------------------------*/

/* In this order, the calls that recover are hit while there is something to recover. `skipped` is
 * the most that the seed may choose. */
static const sl_crash crash_points[] = {
    {.moment = SL_AFTER, .call = SL_CALL_FLUSH, .skipped = 3},
    {.moment = SL_DURING, .call = SL_CALL_OPEN},
    {.moment = SL_AFTER, .call = SL_CALL_WRITE, .skipped = 8},
    {.moment = SL_AFTER, .call = SL_CALL_FIRST_FLUSH},
    {.moment = SL_DURING, .call = SL_CALL_FLUSH, .skipped = 3},
    {.moment = SL_DURING, .call = SL_CALL_FIRST_PUBLISH},
    {.moment = SL_BEFORE, .call = SL_CALL_PUBLISH, .skipped = 3},
    {.moment = SL_DURING, .call = SL_CALL_WRITE, .skipped = 8},
    {.moment = SL_AFTER, .call = SL_CALL_LAST_FLUSH},
    {.moment = SL_DURING, .call = SL_CALL_PUBLISH, .skipped = 3},
    {.moment = SL_BEFORE, .call = SL_CALL_LAST_PUBLISH},
    {.moment = SL_DURING, .call = SL_CALL_LAST_PUBLISH},
    {.moment = SL_BEFORE, .call = SL_CALL_CLOSE},
    {.moment = SL_DURING, .call = SL_CALL_LAST_FLUSH},
};

static bool is_publish(sl_sink_call call) {
    return call == SL_CALL_FIRST_PUBLISH || call == SL_CALL_PUBLISH || call == SL_CALL_LAST_PUBLISH;
}

static sl_status crash_once(sl_trial *trial, sl_crash crash, sl_error *err) {
    static const char *const moments[] = {"before", "during", "after"};
    if (live(trial, (sl_life){.until = trial->written + RECORDS, .crash = crash}, err) != SL_OK)
        return sl_wrap(err, "in recovery from a kill");
    if (audit_if_staged(trial, err) != SL_OK)
        return sl_wrap(err, "killed %s %s", moments[crash.moment], sl_sink_call_names[crash.call]);
    return SL_OK;
}

static sl_status check_guarantee(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    _Static_assert((SL_SUITE_MAX_CRASHES + 2) * (RECORDS + SL_SAMPLE_TRANSACTION) <=
                       SL_SAMPLE_MAX_RECORDS,
                   "too few records");
    const sl_plugin_facts *facts = suite->facts;
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    SL_TRY(live(trial, (sl_life){.until = RECORDS}, err)); /* It times the calls. */
    int64_t crashes = 0;
    for (size_t turn = 0; crashes < suite->setup.crashes; turn++) {
        sl_crash crash = crash_points[turn % SL_COUNT(crash_points)];
        if (is_publish(crash.call) && facts->delivery != SL_STAGED)
            continue;
        crash.skipped = sl_suite_random(suite, 0, turn, crash.skipped + 1);
        SL_TRY(crash_once(trial, crash, err));
        crashes++;
    }
    if (finish(trial, trial->written + RECORDS, err) != SL_OK)
        return sl_wrap(err, "after %" PRId64 " kills", crashes);

    outcome->is_skipped = !facts->has_read_back;
    if (outcome->is_skipped)
        sl_buffer_printf(&outcome->remark,
                         "NOT CHECKED, since it has no read_back; it did open again after each of "
                         "%" PRId64 " kills",
                         crashes);
    else
        sl_buffer_printf(
            &outcome->remark, "%" PRIu32 " records %s once and in order, through %" PRId64 " kills",
            trial->written, facts->delivery == SL_AT_LEAST_ONCE ? "at least" : "exactly", crashes);
    return SL_OK;
}

/* Records that come again would leave no trace in a mirror. So it is opened, to learn which commit
 * it restores, and is compared with that before it gets any. */
static sl_status audit_if_mirror(sl_trial *trial, sl_error *err) {
    if (!trial->plan.is_mirrored)
        return SL_OK;
    SL_TRY(live(trial, (sl_life){.until = 0}, err));
    return audit(trial, (uint32_t)trial->committed, err);
}

/* Kills one life before each step of its flush in turn, thread by thread, until the flush has no
 * more. All lives write equally many records, so that their flushes take the same steps. */
static sl_status kill_at_each_step(sl_trial *trial, uint32_t *kills, bool *is_cut_short,
                                   sl_error *err) {
    sl_step step = {SL_STEPS_OF_CALLER, 1};
    for (int lives = 0; lives < MAX_STEP_LIVES; lives++) {
        sl_life life = {.until = trial->written + STEP_RECORDS,
                        .max_records = STEP_RECORDS,
                        .ending = SL_END_UNSAVED,
                        .crash = {.moment = SL_AT_STEP, .call = SL_CALL_FLUSH, .step = step}};
        SL_TRY(live(trial, life, err));
        if (trial->step_failure.status != SL_OK)
            return SL_OK;
        *kills += !trial->fatal_call_returned;
        step = trial->fatal_call_returned ? (sl_step){step.thread + 1, 1}
                                          : (sl_step){step.thread, step.number + 1};
        SL_TRY(audit_if_mirror(trial, err));
        if (step.thread >= trial->step_threads)
            return SL_OK;
    }
    *is_cut_short = true;
    return SL_OK;
}

/* The time between two commits can be too short for a timer to hit, but the second needs a step. */
static sl_status check_atomic_commit(sl_suite *suite, sl_outcome *outcome, sl_error *err) {
    _Static_assert((MAX_STEP_LIVES + 1) * (STEP_RECORDS + SL_SAMPLE_TRANSACTION) <=
                       SL_SAMPLE_MAX_RECORDS,
                   "too few records");
    if (suite->facts->delivery != SL_TRANSACTIONAL)
        return sl_outcome_skip(outcome, "it matters only for a transactional sink");
    if (!suite->facts->has_read_back)
        return sl_outcome_skip(outcome, "NOT CHECKED, since it has no read_back");
    AUTO_TRIAL *trial = NULL;
    SL_TRY(start(suite, usual_plan, &trial, err));
    /* The first records may take extra steps, such as making a table's file. */
    SL_TRY(live(trial, (sl_life){.until = STEP_RECORDS}, err));
    uint32_t kills = 0;
    bool is_cut_short = false;
    if (kill_at_each_step(trial, &kills, &is_cut_short, err) != SL_OK ||
        finish(trial, trial->written, err) != SL_OK)
        return sl_wrap(err, "flush must commit the records and the entries in one transaction; "
                            "after kills between its system calls");

    outcome->is_skipped = is_cut_short || trial->step_failure.status != SL_OK;
    if (trial->step_failure.status != SL_OK)
        sl_buffer_printf(&outcome->remark,
                         "NOT CHECKED, since it needs Linux 5.7 or later, with seccomp allowed: %s",
                         trial->step_failure.message);
    else if (is_cut_short)
        sl_buffer_printf(&outcome->remark,
                         "NOT CHECKED past the first %" PRIu32 " system calls of flush", kills);
    else
        sl_buffer_printf(&outcome->remark,
                         "killed before each system call of flush, %" PRIu32 " in all", kills);
    return SL_OK;
}

const sl_check sl_behaviour_checks[] = {
    {"bad-settings", sl_check_bad_settings},
    {"empty", check_empty},
    {"avro", check_avro},
    {"json", check_json},
    {"reopen", check_reopen},
    {"parallel", check_parallel},
    {"check", check_check},
    {"table-names", check_table_names},
    {"tombstones", check_tombstones},
    {"large-records", check_large_records},
    {"schema-changes", check_schema_changes},
    {"format-keys", check_format_keys},
    {"bad-path", check_bad_path},
    {"refusals", check_refusals},
    {"early-close", check_early_close},
    {"interruption", check_interruption},
    {"lost-state", check_lost_state},
    {"guarantee", check_guarantee},
    {"atomic-commit", check_atomic_commit},
    {0},
};
