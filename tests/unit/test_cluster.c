/* The parts of a cluster that need no broker: the topics' cache, and the merging of reports. */
#include "admin/concerns.h"
#include "admin/config_keys.h"
#include "admin/overview.h"
#include "cluster/loss.h"
#include "cluster/topic_cache.h"
#include "support.h"

#define ODD_NAME "a/b%2F"

static const sl_cached_task *take(sl_topic_cache *cache, uint32_t task, const char *rest,
                                  const char *value) {
    SL_AUTO_FREE char *prefix = sl_topic_cache_task_prefix(ODD_NAME, task);
    SL_AUTO_FREE char *key = sl_format("%s%s", prefix, rest);
    return sl_topic_cache_take_state(cache, sl_text(key),
                                     value != NULL ? sl_text(value) : (sl_bytes){0});
}

TEST(a_task_is_torn_until_its_commit_ends_and_any_name_survives) {
    SL_AUTO(sl_topic_cache_free) sl_topic_cache cache = {0};
    assert_null(take(&cache, 0, "epoch", "7"));
    take(&cache, 0, "notes/x%2Fy", "note");
    take(&cache, 0, "entries/x%2Fy/partition/a/b", "kept");
    take(&cache, 0, "entries/x%2Fy/gone", "deleted");
    take(&cache, 0, "entries/x%2Fy/gone", NULL);
    take(&cache, 0, "from-a-later-version", "skipped");
    assert_non_null(take(&cache, 1, "commit", "end"));
    assert_true(sl_topic_cache_find(&cache, ODD_NAME, 0)->is_torn);
    assert_string_equal(take(&cache, 0, "commit", "end")->connector, ODD_NAME);
    assert_false(sl_topic_cache_find(&cache, ODD_NAME, 0)->is_torn);

    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    sl_topic_cache_load(&cache, ODD_NAME, 0, &saved);
    assert_int_equal(saved.epoch, 7);
    assert_int_equal(saved.task_count, 2);
    assert_int_equal(saved.sinks.count, 1);
    assert_string_equal(saved.sinks.items->name, "x/y");
    assert_string_equal(sl_buffer_text(&saved.sinks.items->note), "note");
    assert_int_equal(saved.sinks.items->entries.all.count, 1);
    assert_non_null(sl_entries_find(&saved.sinks.items->entries, SL_LITERAL("partition/a/b")));
}

TEST(keys_of_other_kinds_are_skipped) {
    static const char *const keys[] = {"",
                                       "tasks",
                                       "tasks/a",
                                       "tasks/a/x/epoch",
                                       "tasks/a/-1/epoch",
                                       "tasks/a/99999999999/epoch",
                                       "connectors/a",
                                       "later/a/0/epoch"};
    SL_AUTO(sl_topic_cache_free) sl_topic_cache cache = {0};
    for (size_t i = 0; i < SL_COUNT(keys); i++) {
        sl_topic_cache_take_state(&cache, sl_text(keys[i]), SL_LITERAL("1"));
        sl_topic_cache_take_config(&cache, sl_text(keys[i]), SL_LITERAL("1"));
    }
    assert_int_equal(cache.tasks.count + json_object_size(cache.definitions), 0);
}

TEST(a_connector_goes_with_its_last_definition) {
    SL_AUTO(sl_topic_cache_free) sl_topic_cache cache = {0};
    SL_AUTO_FREE char *key = sl_topic_cache_config_key(ODD_NAME, "restart/2");
    sl_topic_cache_take_config(&cache, sl_text(key), SL_LITERAL("now"));
    assert_string_equal(sl_flat_get(json_object_get(cache.definitions, ODD_NAME), "restart/2"),
                        "now");
    sl_topic_cache_take_config(&cache, sl_text(key), (sl_bytes){0});
    assert_int_equal(json_object_size(cache.definitions), 0);
}

static json_t *report(int task, const char *worker, const char *activity, const char *held_by,
                      double lag) {
    return json_pack("{s:s,s:i,s:s,s:s,s:{s:s},s:s,s:f,s:i}", "name", "bank", "task", task,
                     "worker_id", worker, "activity", activity, "held_by", "kind", held_by,
                     "watermark", worker, "lag_seconds", lag, "changes_read", 10);
}

TEST(the_latest_reports_add_up_and_the_cause_of_a_stall_speaks_for_all) {
    json_auto_t *reports =
        json_pack("[o,o,o]", report(1, "deposed", "failed", "sink", 0),
                  report(0, "a", "stuck", "partition", 9), report(1, "b", "stuck", "sink", 8));
    sl_listing bank = {.name = "bank", .task_count = 2};
    json_auto_t *merged = sl_overview_merge(&bank, reports, NULL);
    assert_string_equal(sl_flat_get(merged, "activity"), "stuck");
    assert_string_equal(sl_flat_get(json_object_get(merged, "held_by"), "kind"), "sink");
    assert_string_equal(sl_flat_get(merged, "watermark"), "b");
    assert_int_equal(json_integer_value(json_object_get(merged, "changes_read")), 20);

    bank.task_count = 3;
    json_auto_t *lacking = sl_overview_merge(&bank, reports, "Kafka is away");
    assert_string_equal(sl_flat_get(lacking, "state"), "UNASSIGNED");
    assert_string_equal(sl_flat_get(lacking, "error"), "Kafka is away");
}

TEST(a_topic_that_several_tasks_use_is_listed_once) {
    json_auto_t *reports =
        json_pack("[{s:s,s:i,s:[s,s]},{s:s,s:i,s:[s,s]}]", "name", "bank", "task", 0, "topics", "b",
                  "a", "name", "bank", "task", 1, "topics", "c", "b");
    json_auto_t *merged =
        sl_overview_merge(&(sl_listing){.name = "bank", .task_count = 2}, reports, NULL);
    json_auto_t *expected = json_pack("[s,s,s]", "b", "a", "c");
    assert_true(json_equal(json_object_get(merged, "topics"), expected));
}

static void expect_lost(sl_loss_evidence evidence, bool config, bool state) {
    assert_int_equal(sl_loss_affects(evidence, SL_TOPIC_CONFIG), config);
    assert_int_equal(sl_loss_affects(evidence, SL_TOPIC_STATE), state);
}

static void a_topic_is_lost_only_if_something_shows_an_earlier_run(void **state) {
    (void)state;
    const sl_topic_markers created = {true, false}, paired = {true, true};
    /* Each step of a first start, and a cluster from a version without markers. */
    expect_lost((sl_loss_evidence){0}, false, false);
    expect_lost((sl_loss_evidence){.config = created}, false, false);
    expect_lost((sl_loss_evidence){.state = created}, false, false);
    expect_lost((sl_loss_evidence){.config = paired, .state = created}, false, false);
    expect_lost((sl_loss_evidence){.has_definitions = true, .has_task_topics = true}, false, false);

    expect_lost((sl_loss_evidence){.config = paired}, false, true);
    expect_lost((sl_loss_evidence){.state = paired}, true, false);
    expect_lost((sl_loss_evidence){.config.is_paired = true}, true, true);
    expect_lost((sl_loss_evidence){.has_task_topics = true}, true, true);
}

TEST(a_connector_with_no_lag_has_used_up_none_of_a_short_retention) {
    json_auto_t *connector = json_pack("{s:s,s:s,s:f,s:f}", "name", "bank", "activity", "idle",
                                       "lag_seconds", 0.0, "retention_left_seconds", 3600.0);
    sl_concerns_add(connector);
    assert_string_equal(json_string_value(json_object_get(connector, "severity")), "none");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_is_torn_until_its_commit_ends_and_any_name_survives),
        cmocka_unit_test(keys_of_other_kinds_are_skipped),
        cmocka_unit_test(a_topic_is_lost_only_if_something_shows_an_earlier_run),
        cmocka_unit_test(a_connector_goes_with_its_last_definition),
        cmocka_unit_test(the_latest_reports_add_up_and_the_cause_of_a_stall_speaks_for_all),
        cmocka_unit_test(a_topic_that_several_tasks_use_is_listed_once),
        cmocka_unit_test(a_connector_with_no_lag_has_used_up_none_of_a_short_retention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
