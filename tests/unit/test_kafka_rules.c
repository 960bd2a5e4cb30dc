/* The Kafka sink's pure decisions: names, topics, size limits, hidden values and Google's token. */
#include "kafka/learned_limits.h"
#include "kafka/records.h"
#include "kafka/rules/names.h"
#include "kafka/rules/overrun.h"
#include "kafka/rules/pace.h"
#include "kafka/rules/properties.h"
#include "rpc/kafka/failure.h"
#include "rpc/kafka/google_token.h"
#include "support.h"

static void expect_text(char *actual, const char *expected) {
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(each_forbidden_character_becomes_one_underscore) {
    expect_text(names_topic("{connector}.{table}", "a b", SL_LITERAL("audit.Größe/{table}")),
                "a_b.audit.Gr__e__table_");
    expect_text(names_topic("{table}", "bank", SL_LITERAL("..")), ".._");
}

TEST(long_names_are_cut_and_stay_distinct) {
    char table[300];
    memset(table, 't', sizeof table);
    SL_AUTO_FREE char *one = names_topic("{table}", "", (sl_bytes){table, sizeof table});
    SL_AUTO_FREE char *other = names_topic("{table}", "", (sl_bytes){table, sizeof table - 1});
    assert_int_equal(strlen(one), TOPIC_MAX_BYTES);
    assert_string_not_equal(one, other);
}

static void name_a_random_table(void) {
    SL_AUTO(sl_buffer_free) sl_buffer table = {0};
    add_random_text(&table, one_in(2) ? 3 : 400);
    SL_AUTO_FREE char *topic = names_topic("{table}", "", sl_buffer_bytes(&table));
    require(names_is_topic(topic), "\"%s\" is not a topic's name", topic);
}

TEST(any_table_has_a_legal_topic) {
    for_each_seed(2000, name_a_random_table);
}

TEST(templates_have_only_known_placeholders) {
    assert_true(names_is_template("x-{connector}_{table}.9"));
    const char *bad[] = {"", ".", "..", "{table", "{Table}", "a b", "a/b", "}"};
    for (size_t i = 0; i < SL_COUNT(bad); i++)
        assert_false(names_is_template(bad[i]));
    assert_false(names_is_topic("{table}"));
}

/* What open and check do with two tables that are known ahead. `route` may be NULL. */
static sl_status expect_tables(const char *topic, const char *route, const char *first,
                               const char *second, sl_error *err) {
    kafka_config config = {.checkpoint_topic = "our.checkpoints",
                           .schema_topic = "our_schemas",
                           .watermark_topic = "our-watermarks",
                           .topic_routes = {&route, route != NULL}};
    kafka_context context = {
        .config = &config, .topic = topic, .connector = "my bank", .group = "g"};
    SL_AUTO(records_free) record_writer writer = {0};
    return records_expect(&writer, &context, (sl_strings){(const char *[]){first, second}, 2}, err);
}

TEST(tables_share_a_topic_only_on_purpose) {
    sl_error err;
    expect_fatal(expect_tables("{table}", NULL, "a b", "a_b", &err), &err, "mixed in topic a_b");
    expect_fatal(expect_tables("{table}", NULL, "a_b", "a b", &err), &err, "mixed");
    expect_fatal(expect_tables("{table}", NULL, "aä", "aö", &err), &err, "mixed");
    expect_fatal(expect_tables("{table}", "(.*) => x$1", "a b", "a_b", &err), &err, "mixed");
    expect_fatal(expect_tables("{table}", NULL, "a.b", "a_b", &err), &err, "cannot have both");
    expect_ok(expect_tables("{connector}.{table}", NULL, "a b", "a-b", &err), &err);
    expect_ok(expect_tables("{connector}", NULL, "a b", "a_b", &err), &err);
    expect_ok(expect_tables("{table}", ".* => all", "a b", "a_b", &err), &err);
    expect_ok(expect_tables("{table}", "a_b => a.b", "a.b", "a_b", &err), &err);

    char one[300] = {0}, other[300] = {0};
    memset(one, 't', sizeof one - 1);
    memset(other, 't', sizeof other - 1);
    one[290] = '_';
    expect_ok(expect_tables("{table}", NULL, one, other, &err), &err);
    other[290] = ' ';
    expect_fatal(expect_tables("{table}", NULL, one, other, &err), &err, "mixed");
}

TEST(no_table_goes_to_a_topic_of_our_own) {
    sl_error err;
    expect_fatal(expect_tables("our_{table}", NULL, "T", "checkpoints", &err), &err, "checkpoint");
    expect_fatal(expect_tables("our.{table}", NULL, "T", "schemas", &err), &err, "the schema");
    const char *taken[] = {"config", "state", "status", "tasks-0123456789abcdef-2"};
    for (size_t i = 0; i < SL_COUNT(taken); i++)
        expect_fatal(expect_tables("g-{table}", NULL, "T", taken[i], &err), &err, "cluster's own");
    expect_ok(expect_tables("g-{table}", NULL, "states", "tasks-done", &err), &err);
}

TEST(a_watermark_topic_fits_no_pattern_of_data_topics) {
    assert_true(names_may_be_data_topic("{connector}.{table}", "my bank", "my.bank_marks"));
    assert_true(names_may_be_data_topic("a.{route}.b", "c", "a.x.y.b"));
    assert_true(names_may_be_data_topic("all", "c", "all"));
    assert_false(names_may_be_data_topic("{connector}.{table}", "bank", "bank-marks"));
    assert_false(names_may_be_data_topic("{table}", "bank", "marks"));
    sl_error err;
    expect_fatal(expect_tables("{table}", NULL, "T", "our-watermarks", &err), &err, "watermark");
}

TEST(no_route_goes_to_a_topic_of_the_cluster_or_through_topic_routes_to_our_own) {
    const char *rewrite = "x(.*) => $1";
    kafka_config config = {.checkpoint_topic = "c",
                           .schema_topic = "",
                           .watermark_topic = "",
                           .topic_routes = {&rewrite, 1}};
    kafka_context context = {.config = &config, .topic = "{route}", .group = "g"};
    const char *cases[][2] = {{"g-state", "cluster's own"},
                              {"xc", "the checkpoint"},
                              {"x__consumer_offsets", "an internal"},
                              {"x", "would make"},
                              {"..", "would make"}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO_FREE char *topic = NULL;
        sl_error err;
        sl_record event = {.route = sl_text(cases[i][0])};
        expect_fatal(event_topics_name(&context, &event, &topic, &err), &err, cases[i][1]);
    }
}

static sl_status name_route(const char *template, const char *rewrite, const char *allowed,
                            const char *route, sl_error *err) {
    kafka_config config = {.checkpoint_topic = "c",
                           .schema_topic = "",
                           .watermark_topic = "",
                           .topic_routes = {&rewrite, rewrite != NULL},
                           .allowed_topics = {&allowed, allowed != NULL}};
    SL_AUTO_FREE char *topic = NULL;
    return event_topics_name(&(kafka_context){.config = &config, .topic = template},
                             &(sl_record){.route = sl_text(route)}, &topic, err);
}

TEST(no_route_decides_a_name_alone) {
    sl_error err;
    expect_ok(name_route("{route}.events", NULL, NULL, "a", &err), &err);
    expect_ok(name_route("{route}", "x(?<n>.*) => ${n}.events", NULL, "xa", &err), &err);
    expect_ok(name_route("{route}", NULL, "a", "a", &err), &err);
    expect_fatal(name_route("{route}", NULL, "a", "b", &err), &err, "does not list");
    expect_fatal(name_route("{route}", "x(.*) => e.$1", NULL, "a", &err), &err, "no fixed");
    expect_fatal(name_route("e.{route}", "e.(.*) => $1", NULL, "a", &err), &err, "no fixed");
    expect_fatal(name_route("{route}", "(.)x(?<n>.) => $1-${n}", NULL, "axb", &err), &err,
                 "no fixed");
}

TEST(a_listed_topic_is_gone_once_it_has_stayed_absent) {
    SL_AUTO(topic_list_free) topic_list list = {0};
    listed_topic *topic = topic_list_find(&list, topic_list_use(&list, "a"));
    list.unsent.count = 0;
    topic_list_note(&list, topic, false, 1000, 100);
    topic_list_note(&list, topic, true, 1050, 100);
    topic_list_note(&list, topic, false, 1100, 100);
    topic_list_note(&list, topic, false, 1199, 100);
    assert_true(topic->standing == TOPIC_LISTED && list.unsent.count == 0);
    topic_list_note(&list, topic, false, 1200, 100);
    assert_true(topic->standing == TOPIC_GONE && list.unsent.count == 1);
}

/* The attempt that is fatal, of ten that fail alike; or 0. The timeout is 100. In `writes`, a digit
 * is a change of that time and that transaction's size, s a stamp, r a table's row, and a comma
 * ends a write. */
static int fatal_attempt(const char *writes, int64_t worked_ms, int64_t failed_ms) {
    transaction_load load = {0};
    for (const char *at = writes; *at != '\0'; at++) {
        sl_record record = {.commit_micros = *at,
                            .transaction = {at, 1},
                            .transaction_count = sl_is_digit(*at) ? (uint64_t)(*at - '0') : 0,
                            .is_stamp = *at == 's'};
        if (*at == ',')
            overrun_end_write(&load);
        else
            overrun_note_record(&load, &record);
    }
    overrun_count overruns = {.commit_micros = 1, .attempts = OVERRUN_MAX_ATTEMPTS - 1};
    transaction_times times = {.failed_ms = failed_ms, .timeout_ms = 100, .worked_ms = worked_ms};
    for (int attempt = 1; attempt <= 10; attempt++)
        if (overrun_note_failure(&overruns, &load, times))
            return strcmp(load.largest_id, "7") == 0 ? attempt : -1;
    return 0;
}

TEST(only_one_commit_time_that_keeps_working_brokers_too_long_is_fatal) {
    const char *whole[] = {"7,7", "7", "172", "17,7,72", "7,72,2", "s,7,7", "7,7s"};
    for (size_t i = 0; i < SL_COUNT(whole); i++)
        assert_int_equal(fatal_attempt(whole[i], 90, 110), OVERRUN_MAX_ATTEMPTS);
    const char *divisible[] = {"7,7,2", "1,7,7", "r,r", "r,r7", "r", "s"};
    for (size_t i = 0; i < SL_COUNT(divisible); i++)
        assert_int_equal(fatal_attempt(divisible[i], 90, 110), 0);
    assert_int_equal(fatal_attempt("7,7", 10, 110), 0); /* An outage. */
    assert_int_equal(fatal_attempt("7,7", 90, 95), 0);  /* Another failure. */
}

static int64_t max_age_of(const char *policy, const char *retention, const char *name,
                          const char *value) {
    topic_facts facts = {0};
    topic_facts_add(&facts, "cleanup.policy", policy);
    topic_facts_add(&facts, "retention.ms", retention);
    topic_facts_add(&facts, name, value);
    topic_facts_add(&facts, "message.timestamp.before.max.ms", "9223372036854775807");
    return topic_rules_max_age_ms(&facts);
}

TEST(a_record_keeps_its_time_for_half_of_the_shortest_span) {
    assert_int_equal(topic_rules_max_age_ms(&(topic_facts){0}), UNKNOWN_TOPIC_MAX_AGE_MS);
    assert_int_equal(max_age_of("delete", "1000", "min.compaction.lag.ms", "10"), 500);
    assert_int_equal(max_age_of("delete", "0", "", ""), 0);
    assert_int_equal(max_age_of("delete", "-1", "", ""), INT64_MAX);
    assert_int_equal(max_age_of("compact", "1000", "min.compaction.lag.ms", "0"), INT64_MAX);
    assert_int_equal(max_age_of("compact", "1000", "min.compaction.lag.ms", "4000"), 2000);
    assert_int_equal(max_age_of("delete,compact", "1000", "", ""), 500);
    assert_int_equal(max_age_of("delete", "-1", "message.timestamp.difference.max.ms", "80"), 40);
}

TEST(a_new_topic_has_up_to_three_replicas_or_a_higher_default) {
    static const int64_t cases[][3] = {{0, 1, 1}, {1, 1, 1}, {2, 1, 2}, {3, 2, 3},
                                       {9, 1, 3}, {9, 4, 4}, {2, 3, 3}};
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        assert_int_equal(sl_kafka_admin_replicas(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(no_two_writers_share_a_transactional_id) {
    expect_text(
        names_writer(&(sl_setup){.worker = "a/b", .connector = "c", .sink = "d", .task = 7}),
        "a%2Fb/c/d/7");
    expect_text(names_writer(&(sl_setup){.worker = "a%2Fb", .connector = "c", .sink = "d"}),
                "a%252Fb/c/d/0");
}

TEST(rounds_are_needed_only_where_a_batch_could_pass_the_limit) {
    size_limits client = size_limits_of_client(16000, 500);
    assert_int_equal(size_limits_within_topic(client, 0).record_bytes, 16000);
    size_limits roomy = size_limits_within_topic(client, 1000),
                tight = size_limits_within_topic(client, 499);
    assert_true(roomy.record_bytes == 1000 && roomy.window_bytes == 500 && !roomy.needs_rounds);
    assert_true(tight.record_bytes == 499 && tight.window_bytes == 499 && tight.needs_rounds);
}

TEST(refusals_soon_leave_nothing_to_refuse) {
    size_limits limits = size_limits_of_client(16 << 20, 512 << 10);
    for (int i = 0; i < 4; i++)
        limits = size_limits_after_refused_batch(limits);
    assert_true(limits.needs_rounds && limits.window_bytes < size_limits_of_record(0));
    assert_int_equal(size_limits_after_refused_record(limits, 5000).record_bytes, 4999);
}

TEST(a_learned_limit_is_for_one_topic_and_lapses) {
    learned_limits learned = {0};
    size_limits limits;
    learned_limits_set_sizes(&learned, "a", size_limits_of_client(9, 9), 0);
    learned_limits_set_sizes(&learned, "a", size_limits_of_client(7, 7), 100);
    assert_false(learned_limits_find_sizes(&learned, "b", 100, &limits));
    assert_true(learned_limits_find_sizes(&learned, "a", LEARNED_LIFE_MS, &limits));
    assert_int_equal(limits.record_bytes, 7);
    assert_false(learned_limits_find_sizes(&learned, "a", 100 + LEARNED_LIFE_MS, &limits));
    learned_limits_forget_sizes(&learned);
    assert_false(learned_limits_find_sizes(&learned, "a", 100, &limits));
    free(learned.sizes.items);
}

TEST(values_are_hidden_also_where_the_text_is_cut) {
    const char *items[] = {"linger.ms=5", "sasl.password=pw", "sasl.username=someone",
                           "client.id="};
    sl_strings properties = {items, SL_COUNT(items)};
    char out[64];
    sl_kafka_properties_hide(properties, "someone:pw after 5ms", out, sizeof out);
    assert_string_equal(out, "[hidden]:[hidden] after 5ms");
    sl_kafka_properties_hide(properties, "as someone", out, 8);
    assert_string_equal(out, "as ");
}

TEST(googles_token_is_three_unpadded_base64url_parts) {
    expect_text(sl_kafka_token_wrap("ya29.~~~???", "a@b.c", 1000999, 4600999),
                "eyJ0eXAiOiJKV1QiLCJhbGciOiJHT09HX09BVVRIMl9UT0tFTiJ9."
                "eyJleHAiOjQ2MDAsImlzcyI6Ikdvb2dsZSIsImlhdCI6MTAwMCwic3ViIjoiYUBiLmMifQ."
                "eWEyOS5-fn4_Pz8");
}

TEST(the_queue_may_hold_what_the_brokers_have_stored_lately) {
    enum { TIMEOUT_MS = 16000, MIB = 1 << 20 };
    kafka_pace pace = {0};
    assert_int_equal(pace_allowance(&pace, 0, TIMEOUT_MS, 5000), PACE_MIN_BYTES);
    assert_int_equal(pace_allowance(&pace, MIB, TIMEOUT_MS, 5100), MIB);
    assert_int_equal(pace_allowance(&pace, MIB, TIMEOUT_MS, 6000), MIB);
    assert_int_equal(pace_allowance(&pace, MIB + 100, TIMEOUT_MS, 7000), PACE_MIN_BYTES);
    /* What is noticed after a long wait says nothing of the rate. */
    assert_int_equal(pace_allowance(&pace, MIB << 3, TIMEOUT_MS, 20000), PACE_MIN_BYTES);
}

static char *explained(const char *report, int version) {
    sl_buffer out = {0};
    sl_kafka_failure_explain(report, version, (sl_strings){0}, &out);
    return sl_buffer_text(&out);
}

TEST(a_failed_connection_is_explained_with_its_cause_first) {
    expect_text(
        explained("[thrd:ssl://k:1/bootstrap]: ssl://k:1/bootstrap: Connect to "
                  "ipv4#127.0.0.1:1 failed: Connection refused (after 0ms in state CONNECT)",
                  0),
        "connection refused (broker k:1)");
    expect_text(explained("TxnCoordinator/1: [::1]:9: Disconnected: verify that", 0),
                "disconnected: verify that (broker [::1]:9)");
    expect_text(explained("k:1/2: SSL handshake failed", 0), "SSL handshake failed (broker k:1)");
    expect_text(explained("", 0), "");
}

TEST(only_an_old_library_is_blamed_for_scram) {
    const char *report = "Failed due to invalid credentials with SASL mechanism SCRAM-SHA-512";
    SL_AUTO_FREE char *old = explained(report, 0x020600ff);
    assert_non_null(strstr(old, "librdkafka 2.6.0 cannot sign in to Kafka 4 with SCRAM"));
    expect_text(explained(report, 0x020601ff),
                "failed due to invalid credentials with SASL mechanism SCRAM-SHA-512");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_forbidden_character_becomes_one_underscore),
        cmocka_unit_test(long_names_are_cut_and_stay_distinct),
        SEEDED_TEST(any_table_has_a_legal_topic),
        cmocka_unit_test(templates_have_only_known_placeholders),
        cmocka_unit_test(tables_share_a_topic_only_on_purpose),
        cmocka_unit_test(no_table_goes_to_a_topic_of_our_own),
        cmocka_unit_test(a_watermark_topic_fits_no_pattern_of_data_topics),
        cmocka_unit_test(
            no_route_goes_to_a_topic_of_the_cluster_or_through_topic_routes_to_our_own),
        cmocka_unit_test(no_route_decides_a_name_alone),
        cmocka_unit_test(a_listed_topic_is_gone_once_it_has_stayed_absent),
        cmocka_unit_test(only_one_commit_time_that_keeps_working_brokers_too_long_is_fatal),
        cmocka_unit_test(a_record_keeps_its_time_for_half_of_the_shortest_span),
        cmocka_unit_test(a_new_topic_has_up_to_three_replicas_or_a_higher_default),
        cmocka_unit_test(no_two_writers_share_a_transactional_id),
        cmocka_unit_test(rounds_are_needed_only_where_a_batch_could_pass_the_limit),
        cmocka_unit_test(refusals_soon_leave_nothing_to_refuse),
        cmocka_unit_test(a_learned_limit_is_for_one_topic_and_lapses),
        cmocka_unit_test(values_are_hidden_also_where_the_text_is_cut),
        cmocka_unit_test(googles_token_is_three_unpadded_base64url_parts),
        cmocka_unit_test(the_queue_may_hold_what_the_brokers_have_stored_lately),
        cmocka_unit_test(a_failed_connection_is_explained_with_its_cause_first),
        cmocka_unit_test(only_an_old_library_is_blamed_for_scram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
