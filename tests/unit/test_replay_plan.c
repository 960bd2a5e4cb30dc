/* Which requests are the same replay, and what keeps one apart from the live connector. */
#include "cli/app/print_sink.h"
#include "cli/replay/plan.h"
#include "config/connect_properties.h"
#include "engine/sink/host.h"
#include "spanner/stream/source.h"
#include "support.h"

#define NAMES(...)                                                                                 \
    ((sl_strings){(const char *[]){__VA_ARGS__}, SL_COUNT(((const char *[]){__VA_ARGS__}))})
#define LONGEST_NAME "0123456789012345678901234567890123456789012345678901234567890123"

#define FROM (INT64_C(1767322800) * SL_SECOND) /* 2026-01-02T03:00:00Z */
#define TO (FROM + 3600 * SL_SECOND)

static sl_config worker;
static sl_connector_spec live;
static sl_error err;

static int set_up(void **state) {
    static const sl_source_type *const types[] = {&sl_change_stream_source, NULL};
    (void)state;
    worker = (sl_config){.source_types = types,
                         .plugins.host = &sl_host_table,
                         .worker = {.name = "one", .state_dir = "/state"}};
    sl_plugins_add_built_in(&worker.plugins, sl_print_sink_entry);
    SL_AUTO_FREE char *text = with_double_quotes(
        "{'name': 'bank', 'tasks.max': '4', 'connector.class': 'spanner-change-stream',"
        " 'source.database': 'projects/p/instances/i/databases/d', 'source.stream': 'All',"
        " 'source.start': 'snapshot', 'source.end': '2020-01-01T00:00:00Z',"
        " 'sinks.lake.type': 'print', 'sinks.lake.encoding': 'json',"
        " 'sinks.lake.exclude_tables': 'Secrets', 'sinks." LONGEST_NAME ".encoding': 'json',"
        " 'sinks." LONGEST_NAME ".type': 'print'}");
    json_auto_t *flat = json_loads(text, 0, NULL);
    return sl_flat_to_spec(flat, NULL, &live, &err);
}

static int tear_down(void **state) {
    (void)state;
    sl_connector_spec_free(&live);
    sl_config_free(&worker);
    return 0;
}

static void make(sl_replay_plan *plan, sl_replay_request request) {
    expect_ok(sl_replay_plan_make(plan, &worker, &live, request, &err), &err);
}

static sl_setup first_setup(const sl_replay_plan *plan) {
    return sl_sink_setup(&plan->connector, plan->connector.sinks.items);
}

/* A replay that an older version began must be found again. */
TEST(the_name_the_scope_and_the_writer_are_spelt_for_good) {
    SL_AUTO(sl_replay_plan_free) sl_replay_plan plan = {0};
    make(&plan, (sl_replay_request){FROM, TO, .tables = NAMES("Transfers", "audit.*"),
                                    .sinks = NAMES("lake")});
    SL_AUTO_FREE char *scope = with_double_quotes(
        "{'connector':'bank','source':'projects/p/instances/i/databases/d/changeStreams/all',"
        "'from':'2026-01-02T03:00:00Z','to':'2026-01-02T04:00:00Z',"
        "'tables':['audit.*','transfers'],'sinks':['lake']}");
    assert_string_equal(plan.scope, scope);
    assert_string_equal(plan.name, "20260102T030000Z-39810288");
    assert_string_equal(plan.worker.state_dir, "/state/replays/20260102T030000Z-39810288");
    assert_int_equal(plan.connector.sinks.count, 1);
    sl_setup setup = first_setup(&plan);
    assert_string_equal(setup.replay, plan.name);
    assert_string_equal(setup.connector, "bank");
    assert_string_equal(setup.sink, "lake.replay-c42a53f3");
}

static bool have_one_writer(sl_replay_request one, sl_replay_request other) {
    SL_AUTO(sl_replay_plan_free) sl_replay_plan first = {0};
    SL_AUTO(sl_replay_plan_free) sl_replay_plan second = {0};
    make(&first, one);
    make(&second, other);
    return strcmp(first_setup(&first).sink, first_setup(&second).sink) == 0;
}

TEST(order_repeats_and_the_case_of_tables_make_no_other_replay) {
    assert_true(have_one_writer(
        (sl_replay_request){FROM, TO, .tables = NAMES("A", "b"), NAMES("lake", LONGEST_NAME)},
        (sl_replay_request){FROM, TO, .tables = NAMES("B", "a", "b"), NAMES(LONGEST_NAME, "lake"),
                            .state_dir = "/elsewhere"}));
}

TEST(any_other_request_is_another_writer_even_under_the_same_name) {
    const sl_replay_request others[] = {
        {FROM + 1, TO, .name = "x"},
        {FROM, TO - 1, .name = "x"},
        {FROM, TO, .tables = NAMES("A"), .name = "x"},
        {FROM, TO, .sinks = NAMES("lake"), .name = "x"},
        {FROM, TO, .name = "y"},
    };
    for (size_t i = 0; i < SL_COUNT(others); i++)
        assert_false(have_one_writer((sl_replay_request){FROM, TO, .name = "x"}, others[i]));
}

TEST(chosen_tables_narrow_what_a_sink_takes_and_never_widen_it) {
    SL_AUTO(sl_replay_plan_free) sl_replay_plan plan = {0};
    make(&plan, (sl_replay_request){FROM, TO, .tables = NAMES("s*")});
    const sl_sink_config *lake = plan.connector.sinks.items;
    assert_true(sl_sink_takes_table(lake, "Samples"));
    assert_false(sl_sink_takes_table(lake, "Accounts"));
    assert_false(sl_sink_takes_table(lake, "Secrets"));
}

TEST(a_cluster_s_connector_is_replayed_as_one_lone_task) {
    worker.worker = (sl_worker_config){.name = "one", .cluster.group = "group"};
    SL_AUTO(sl_replay_plan_free) sl_replay_plan plan = {0};
    expect_fatal(sl_replay_plan_make(&plan, &worker, &live,
                                     (sl_replay_request){FROM, TO, .name = "x"}, &err),
                 &err, "--state-dir");
    make(&plan, (sl_replay_request){FROM, TO, .name = "x", .state_dir = "/scratch"});
    assert_int_equal(plan.connector.task_count, 1);
    assert_false(first_setup(&plan).is_clustered);
    assert_string_equal(first_setup(&plan).worker, "group");
    assert_string_equal(plan.connector.worker->state_dir, "/scratch/replays/x");
}

TEST(the_longest_sink_s_writer_keeps_to_the_80_bytes_that_plugins_are_promised) {
    SL_AUTO(sl_replay_plan_free) sl_replay_plan plan = {0};
    make(&plan, (sl_replay_request){FROM, TO, .sinks = NAMES(LONGEST_NAME), .name = LONGEST_NAME});
    assert_int_equal(strlen(LONGEST_NAME), SL_MAX_NAME_BYTES);
    assert_in_range(strlen(first_setup(&plan).sink), SL_MAX_NAME_BYTES + 1, 80);
}

#define PLAN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        PLAN_TEST(the_name_the_scope_and_the_writer_are_spelt_for_good),
        PLAN_TEST(order_repeats_and_the_case_of_tables_make_no_other_replay),
        PLAN_TEST(any_other_request_is_another_writer_even_under_the_same_name),
        PLAN_TEST(chosen_tables_narrow_what_a_sink_takes_and_never_widen_it),
        PLAN_TEST(a_cluster_s_connector_is_replayed_as_one_lone_task),
        PLAN_TEST(the_longest_sink_s_writer_keeps_to_the_80_bytes_that_plugins_are_promised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
