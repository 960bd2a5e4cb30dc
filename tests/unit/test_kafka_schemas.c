/* What the Kafka sink makes of formats and schemas: their rules, differences and refusals. */
#include <arpa/inet.h>
#include <sys/socket.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "kafka/rules/schema_diff.h"
#include "kafka/schema_framing.h"
#include "support.h"

#define FIELD(name, type) "{'name':'" name "','type':['null'," type "],'default':null}"
#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"
#define ENVELOPE(columns)                                                                          \
    RECORD("a.T", FIELD("before", RECORD("Row", columns)) "," FIELD("after", "'Row'"))
#define AGAINST ". Against the subject's latest version, "

static void expect_explanation(const char *latest, const char *refused, const char *expected) {
    SL_AUTO_FREE char *one = with_double_quotes(latest);
    SL_AUTO_FREE char *other = with_double_quotes(refused);
    SL_AUTO(sl_buffer_free) sl_buffer out = {0};
    schema_diff_explain(sl_text(one), sl_text(other), &out);
    expect_bytes(sl_buffer_bytes(&out), expected);
}

TEST(the_columns_of_an_envelope_are_those_of_its_row) {
    expect_explanation(
        ENVELOPE(FIELD("Same", "'long'") "," FIELD("Old", "'long'") "," FIELD("X", "'string'")),
        ENVELOPE(FIELD("Same", "'long'") "," FIELD("New", "'long'") "," FIELD("X", "'double'")),
        AGAINST "column X is retyped from string to double, column New is added, column Old is "
                "dropped");
}

TEST(the_columns_of_a_flat_record_are_its_fields) {
    expect_explanation(
        RECORD("T", FIELD("X", "{'type':'array','items':['null','long']}")),
        RECORD("T", "{'name':'X','type':[{'type':'int','logicalType':'date'},'null']}"),
        AGAINST "column X is retyped from array of long to date");
}

TEST(a_subject_that_another_table_has_taken_is_explained_as_such) {
    expect_explanation("{'type':'record','namespace':'a','name':'U','fields':[]}", ENVELOPE(""),
                       ". The subject's latest version is another record, a.U, not a.T");
}

TEST(a_long_list_of_columns_is_cut) {
    SL_AUTO(sl_buffer_free) sl_buffer wide = {0}, out = {0};
    for (int i = 0; i < SCHEMA_DIFF_MAX_SHOWN + 3; i++)
        sl_buffer_printf(&wide, "%s{\"name\":\"c%d\",\"type\":\"long\"}",
                         i == 0 ? "{\"fields\":[" : ",", i);
    sl_buffer_add(&wide, SL_LITERAL("]}"));
    schema_diff_explain(SL_LITERAL("{\"fields\":[]}"), sl_buffer_bytes(&wide), &out);
    assert_non_null(strstr(sl_buffer_text(&out), "column c7 is added, and 3 more differ"));
}

TEST(nothing_is_said_of_equal_columns_or_of_what_is_no_record) {
    const char *schema = ENVELOPE(FIELD("X", "'long'"));
    const char *others[] = {schema, "'string'", "", "[1]", "{'name':7}"};
    for (size_t i = 0; i < SL_COUNT(others); i++)
        expect_explanation(others[i], schema, "");
}

/* The traits of the bundled formats. The sink is not told their names. */
enum {
    MOD = SL_SETUP_FIXED_SCHEMA,
    MUTATION = 0,
    CHRONON = SL_SETUP_REFUSES_TOMBSTONES,
    RECORD = SL_SETUP_FIXED_SCHEMA | SL_SETUP_TABLE_KEYS,
    DEBEZIUM = SL_SETUP_EXPECTS_TOMBSTONES,
};

static format_rules rules_of(const kafka_config *config, uint64_t traits, sl_encoding encoding) {
    return config_rules(&(sl_setup){.config = config, .flags = traits, .encoding = encoding});
}

TEST(the_sink_sends_keys_and_mirrors_tables_where_it_has_tombstones) {
    static const sl_host host = {.size = sizeof host, .abi_major = SL_SINK_ABI_MAJOR};
    const sl_sink_plugin *plugin = sl_sink_entry(&host);
    kafka_config config = {
        .schema_topic = "", .watermark_topic = "", .tombstones = TOMBSTONES_BY_FORMAT};
    sl_setup setup = {.config = &config, .flags = DEBEZIUM};
    sl_sink_traits always = SL_SINK_SENDS_KEYS | SL_SINK_ROUTES_EVENTS | SL_SINK_TAKES_STAMPS;
    assert_int_equal(plugin->traits(&setup), always | SL_SINK_MIRRORS_TABLES);
    setup.flags = MOD;
    assert_int_equal(plugin->traits(&setup), always);
    config.tombstones = TOMBSTONES_ON;
    assert_int_equal(plugin->traits(&setup), always | SL_SINK_MIRRORS_TABLES);
}

TEST(the_sink_refuses_a_host_that_lacks_a_function_that_it_calls) {
    static const sl_host host = {.size = offsetof(sl_host, report_trouble),
                                 .abi_major = SL_SINK_ABI_MAJOR};
    assert_null(sl_sink_entry(&host));
}

TEST(only_debezium_has_tombstones_unless_the_user_says) {
    kafka_config config = {
        .schema_topic = "", .watermark_topic = "", .tombstones = TOMBSTONES_BY_FORMAT};
    assert_true(rules_of(&config, DEBEZIUM, SL_ENCODING_JSON).tombstones);
    assert_false(rules_of(&config, MUTATION, SL_ENCODING_JSON).tombstones);
    config.tombstones = TOMBSTONES_OFF;
    assert_false(rules_of(&config, DEBEZIUM, SL_ENCODING_JSON).tombstones);
    config.tombstones = TOMBSTONES_ON;
    assert_true(rules_of(&config, MUTATION, SL_ENCODING_JSON).tombstones);
}

TEST(schemas_are_published_only_where_a_consumer_has_no_other_way_to_them) {
    kafka_config config = {.schema_topic = "schemas", .watermark_topic = ""};
    assert_true(rules_of(&config, MUTATION, SL_ENCODING_AVRO).publishes_schemas);
    assert_false(rules_of(&config, MUTATION, SL_ENCODING_JSON).publishes_schemas);
    assert_false(rules_of(&config, MOD, SL_ENCODING_AVRO).publishes_schemas);
    assert_false(rules_of(&config, RECORD, SL_ENCODING_AVRO).publishes_schemas);
    config.registry.url = "http://127.0.0.1";
    assert_false(rules_of(&config, MUTATION, SL_ENCODING_AVRO).publishes_schemas);
    assert_false(rules_of(&(kafka_config){.schema_topic = "", .watermark_topic = ""}, CHRONON,
                          SL_ENCODING_AVRO)
                     .publishes_schemas);
}

/* Binds the socket without listening, so that it refuses every connection. Owns: the caller. */
static char *url_of_a_closed_port(int fd) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    require(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                getsockname(fd, (struct sockaddr *)&address, &size) == 0,
            "no port is free");
    return sl_format("http://127.0.0.1:%d", ntohs(address.sin_port));
}

static bool never(sl_context *context) {
    (void)context;
    return false;
}

TEST(the_registry_is_asked_again_only_once_its_refusal_has_lapsed) {
    SL_AUTO(sl_fd_close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    SL_AUTO_FREE char *url = url_of_a_closed_port(fd);
    kafka_context context = {.host = &(sl_host){.interrupted = never},
                             .config = &(kafka_config){.registry.url = url, .timeout_ms = 30000}};
    sl_schema schema = {.name = SL_LITERAL("T"), .json = SL_LITERAL("{}")};
    SL_AUTO(schema_framing_free) frame_set set = {.part = PART_KEY};
    schema_frame *refused = SL_PUSH(&set.frames);
    *refused = (schema_frame){.schema = &schema,
                              .refusal = sl_strdup("no"),
                              .ask_again_ms = sl_clock_ms() + REFUSAL_LIFE_MS};

    SL_AUTO(schema_channel_close) schema_channel channel = {.now_ms = sl_clock_ms()};
    const schema_frame *frame;
    sl_error err;
    expect_ok(schema_framing_prepare(&set, &context, &channel, "bank", &schema, 1, &frame, &err),
              &err);
    assert_string_equal(frame->refusal, "no");
    channel.now_ms += REFUSAL_LIFE_MS;
    assert_int_equal(
        schema_framing_prepare(&set, &context, &channel, "bank", &schema, 1, &frame, &err),
        SL_RETRY);
    assert_non_null(strstr(err.message, "subject bank-key"));
}

static const sl_schema older, newer;
static const version_facts SEEN = {.is_of_this_table = true, .was_seen = true},
                           UNSEEN = {.is_of_this_table = true};

TEST(the_newest_schema_is_that_of_the_latest_commit_and_not_of_the_last_record) {
    latest_schema latest = {0};
    latest_schema_see(&latest, &newer, 20);
    latest_schema_see(&latest, &older, 10);
    assert_ptr_equal(latest.newest, &newer);
    assert_true(latest_schema_needs_copy(&latest, &(subject_version){.id = 1}, &SEEN, 100));
    latest_schema_see(&latest, &newer, 30);
    assert_false(latest.is_due);
    latest_schema_see(&latest, &older, 40);
    assert_true(latest.is_due);
}

TEST(no_copy_follows_another_tables_version_or_one_that_is_marked_as_later) {
    latest_schema latest = {.newest = &newer, .newest_micros = 20};
    assert_false(
        latest_schema_needs_copy(&latest, &(subject_version){0}, &(version_facts){0}, 100));
    assert_false(
        latest_schema_needs_copy(&latest, &(subject_version){.marked_micros = 21}, &SEEN, 100));
}

TEST(an_unknown_version_gives_way_only_to_a_record_that_was_committed_after_it_was_found) {
    latest_schema latest = {.newest = &older, .newest_micros = 20};
    assert_false(latest_schema_needs_copy(&latest, &(subject_version){.id = 7}, &UNSEEN, 100));
    latest_schema_see(&latest, &older, 100);
    assert_false(latest.is_due);
    latest_schema_see(&latest, &older, 101);
    assert_true(latest.is_due);
    assert_false(latest_schema_needs_copy(&latest, &(subject_version){.id = 8}, &UNSEEN, 200));
    latest_schema_see(&latest, &older, 201);
    assert_true(latest_schema_needs_copy(&latest, &(subject_version){.id = 8}, &UNSEEN, 300));
}

int main(void) {
    setenv("no_proxy", "*", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_columns_of_an_envelope_are_those_of_its_row),
        cmocka_unit_test(the_columns_of_a_flat_record_are_its_fields),
        cmocka_unit_test(a_subject_that_another_table_has_taken_is_explained_as_such),
        cmocka_unit_test(a_long_list_of_columns_is_cut),
        cmocka_unit_test(nothing_is_said_of_equal_columns_or_of_what_is_no_record),
        cmocka_unit_test(the_sink_sends_keys_and_mirrors_tables_where_it_has_tombstones),
        cmocka_unit_test(the_sink_refuses_a_host_that_lacks_a_function_that_it_calls),
        cmocka_unit_test(only_debezium_has_tombstones_unless_the_user_says),
        cmocka_unit_test(schemas_are_published_only_where_a_consumer_has_no_other_way_to_them),
        cmocka_unit_test(the_registry_is_asked_again_only_once_its_refusal_has_lapsed),
        cmocka_unit_test(the_newest_schema_is_that_of_the_latest_commit_and_not_of_the_last_record),
        cmocka_unit_test(no_copy_follows_another_tables_version_or_one_that_is_marked_as_later),
        cmocka_unit_test(
            an_unknown_version_gives_way_only_to_a_record_that_was_committed_after_it_was_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
