/* The Pub/Sub sink's topic names and messages, with protobuf-c as the oracle. */
#include "base/json/watermark.h"
#include <inttypes.h>

#include "google/pubsub/v1/pubsub.pb-c.h"
#include "pubsub/message.h"
#include "support.h"

typedef Google__Pubsub__V1__PubsubMessage__AttributesEntry oracle_attribute;

static const pubsub_topic topic = {.name = "projects/p/topics/bank"};

static void expect_topic(const char *pattern, const char *table, const char *name) {
    sl_error err;
    expect_ok(topic_options_validate(&(pubsub_config){.topic = pattern}, 0, &err), &err);
    SL_AUTO(topic_set_free) topic_set set = {.pattern = pattern};
    const pubsub_topic *found;
    expect_ok(topic_set_find(&set, sl_text(table), 3, &found, &err), &err);
    assert_string_equal(found->name, name);
}

TEST(a_pattern_gives_each_table_a_topic) {
    expect_topic("projects/p/topics/bank", "T", "projects/p/topics/bank");
    expect_topic("/topics/example.com:p/bank", "T", "projects/example.com:p/topics/bank");
    expect_topic("/topics/p/{table}", "audit.Events", "projects/p/topics/audit.Events");
    expect_topic("/topics/p/{table}-{table}", "T", "projects/p/topics/T-T");
    expect_topic("/topics/p/a.{table}", "x y/é€$", "projects/p/topics/a.x_y____");
}

TEST(invalid_patterns_are_refused) {
    static const char *const patterns[] = {
        "",
        "projects//topics/bank",
        "projects/p/topics/",
        "projects/p/bank",
        "projects/{table}/topics/bank",
        "/topics/p/ab",
        "/topics/p/1{table}",
        "/topics/p/google",
        "/topics/p/a/b",
        "/topics/p/{table",
        "/topics/p/a.{route}",
    };
    for (size_t i = 0; i < SL_COUNT(patterns); i++) {
        sl_error err;
        expect_fatal(topic_options_validate(&(pubsub_config){.topic = patterns[i]}, 0, &err), &err,
                     "topic: ");
    }
}

TEST(a_table_that_makes_an_invalid_id_is_named) {
    char longest[PUBSUB_MAX_TOPIC_ID_BYTES + 1];
    memset(longest, 'a', sizeof longest);
    const sl_bytes tables[] = {
        SL_LITERAL("T"), SL_LITERAL("_hidden"), SL_LITERAL("googles"), {longest, sizeof longest}};
    SL_AUTO(topic_set_free) topic_set set = {.pattern = "/topics/p/{table}"};
    const pubsub_topic *found;
    sl_error err;
    for (uint32_t i = 0; i < SL_COUNT(tables); i++)
        expect_fatal(topic_set_find(&set, tables[i], i, &found, &err), &err, "would go to");
    expect_ok(topic_set_find(&set, (sl_bytes){longest, sizeof longest - 1}, 9, &found, &err), &err);
}

TEST(tables_whose_names_give_one_topic_are_refused) {
    SL_AUTO(topic_set_free) topic_set set = {.pattern = "/topics/p/{table}"};
    const pubsub_topic *first, *second, *other;
    sl_error err;
    expect_ok(topic_set_find(&set, SL_LITERAL("a b"), 0, &first, &err), &err);
    expect_ok(topic_set_find(&set, SL_LITERAL("a+b"), 1, &other, &err), &err);
    expect_fatal(topic_set_find(&set, SL_LITERAL("a_b"), 2, &second, &err), &err,
                 "tables a b and a_b");
    assert_int_not_equal(first->index, other->index);
    assert_string_equal(other->routing, "topic=projects%2Fp%2Ftopics%2Fa%2Bb");
}

static const pubsub_topic *route_to(topic_set *set, const char *table, sl_bytes route,
                                    sl_error *objection) {
    const pubsub_topic *found;
    sl_error err;
    expect_ok(topic_set_route(set, sl_text(table), route, &found, objection, &err), &err);
    return found;
}

static void expect_no_topic(topic_set *set, const char *table, sl_bytes route, const char *words) {
    sl_error objection;
    assert_null(route_to(set, table, route, &objection));
    expect_fatal(objection.status, &objection, words);
}

TEST(a_route_is_part_of_a_topics_id_as_it_is_or_not_at_all) {
    char longest[PUBSUB_MAX_TOPIC_ID_BYTES + 1];
    memset(longest, 'a', sizeof longest);
    const sl_bytes routes[] = {SL_LITERAL(""),
                               SL_LITERAL("a b"),
                               SL_LITERAL("größe"),
                               SL_LITERAL("abc\0d"),
                               SL_LITERAL("a/../../../q/topics/b"),
                               SL_LITERAL("a%2Fb"),
                               SL_LITERAL("{table}"),
                               {longest, sizeof longest}};
    SL_AUTO(topic_set_free) topic_set set = {.pattern = "/topics/p/{route}", .max_routes = 2};
    for (size_t i = 0; i < SL_COUNT(routes); i++)
        expect_no_topic(&set, "T", routes[i], "cannot be part of a topic's name");
    expect_no_topic(&set, "T", SL_LITERAL("google"), "change the text around {route}");

    sl_error objection;
    const pubsub_topic *first = route_to(&set, "T", SL_LITERAL("a-_.~+9"), &objection);
    assert_string_equal(first->name, "projects/p/topics/a-_.~+9");
    assert_non_null(route_to(&set, "T", (sl_bytes){longest, sizeof longest - 1}, &objection));
    expect_no_topic(&set, "T", SL_LITERAL("third"), "max_routes");
    assert_ptr_equal(route_to(&set, "Other", SL_LITERAL("a-_.~+9"), &objection), first);
}

TEST(missing_topics_give_up_their_places_and_their_memory) {
    SL_AUTO(topic_set_free)
    topic_set set = {.pattern = "/topics/p/{table}.{route}", .max_routes = 1};
    for (const char *route = "abcdef"; *route != '\0'; route++) {
        const pubsub_topic *found = route_to(&set, "T", (sl_bytes){route, 1}, &(sl_error){0});
        assert_non_null(found);
        topic_set_release_missing(&set);
        expect_no_topic(&set, "T", SL_LITERAL("other"), "max_routes");
        topic_set_note_missing(&set, found);
        topic_set_release_missing(&set);
    }
    assert_true(set.all.count == 1 && set.table_by_name.count == 1);
}

TEST(two_routes_never_share_a_topic) {
    SL_AUTO(topic_set_free)
    topic_set set = {.pattern = "/topics/p/{table}.{route}", .max_routes = 9};
    sl_error objection;
    assert_non_null(route_to(&set, "a", SL_LITERAL("b.c"), &objection));
    expect_no_topic(&set, "a.b", SL_LITERAL("c"), "as route \"b.c\" of another table");
}

TEST(a_watermark_topic_is_refused_where_records_could_reach_it) {
    static const struct {
        const char *topic, *watermarks;
        bool is_reached;
    } cases[] = {
        {"/topics/p/marks", "projects/p/topics/marks", true},
        {"/topics/p/m{route}", "/topics/p/marks", true},
        {"/topics/p/m{table}k{route}", "/topics/p/marks", true},
        {"/topics/123/m{route}", "/topics/p/marks", true},
        {"/topics/q/m{route}", "/topics/p/marks", false},
        {"/topics/p/marks.{route}", "/topics/p/marks", false},
        {"/topics/p/cdc.{table}", "/topics/p/marks", false},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        pubsub_config config = {.topic = cases[i].topic, .watermark_topic = cases[i].watermarks};
        sl_error err;
        sl_status status = topic_options_validate(&config, SL_SETUP_EVENTS, &err);
        if (cases[i].is_reached)
            expect_fatal(status, &err, "watermark_topic: records could go there");
        else
            expect_ok(status, &err);
        expect_fatal(topic_options_validate(&config, SL_SETUP_EVENTS | SL_SETUP_NO_WATERMARK, &err),
                     &err, "has no watermark");
    }
}

enum { WATERMARK_INTERVAL_MS = 500 };

static int64_t flush_at(sl_watermark_schedule *schedule, int64_t now_ms, int64_t micros,
                        bool last) {
    sl_commit commit = {.last = last, .complete_micros = micros + 1, .watermark_micros = micros};
    int64_t due = sl_watermark_find_due(schedule, &commit, SL_AT_LEAST_ONCE, now_ms);
    if (due > 0)
        sl_watermark_note_told(schedule, due, now_ms + WATERMARK_INTERVAL_MS);
    return due;
}

TEST(a_watermark_is_published_once_saved_and_only_if_it_has_risen) {
    sl_watermark_schedule schedule = {0};
    assert_int_equal(flush_at(&schedule, 0, 9, false), 0);
    /* The last run may have published 10. */
    assert_int_equal(flush_at(&schedule, 1000, 20, false), 0);
    assert_int_equal(flush_at(&schedule, 2000, 20, false), 20);
    assert_int_equal(flush_at(&schedule, 3000, 0, false), 0);
    assert_int_equal(flush_at(&schedule, 4000, 30, false), 0);
    assert_int_equal(flush_at(&schedule, 5000, 40, false), 30);
    assert_int_equal(flush_at(&schedule, 5000 + WATERMARK_INTERVAL_MS - 1, 50, false), 0);
    assert_int_equal(flush_at(&schedule, 5000 + WATERMARK_INTERVAL_MS, 60, false), 50);
    assert_int_equal(flush_at(&schedule, 5000 + WATERMARK_INTERVAL_MS, 70, true), 60);
}

TEST(a_table_that_is_known_ahead_keeps_its_topic) {
    static const char *const tables[] = {"T", "a b", "a_b"};
    SL_AUTO(topic_set_free) topic_set set = {.pattern = "/topics/p/{table}"};
    const pubsub_topic *found;
    sl_error err;
    expect_ok(topic_set_expect(&set, (sl_strings){tables, 2}, &err), &err);
    expect_fatal(topic_set_find(&set, SL_LITERAL("a_b"), 0, &found, &err), &err, "a b and a_b");
    expect_ok(topic_set_find(&set, SL_LITERAL("a b"), 1, &found, &err), &err);
    expect_fatal(topic_set_expect(&set, (sl_strings){tables, 3}, &err), &err, "a b and a_b");
}

static oracle_attribute attribute(const char *name, const char *value) {
    oracle_attribute entry = GOOGLE__PUBSUB__V1__PUBSUB_MESSAGE__ATTRIBUTES_ENTRY__INIT;
    entry.key = (char *)name;
    entry.value = (char *)value;
    return entry;
}

/* The record's table and id end with NUL, and any static attribute is env=a=b. */
static void pack_with_oracle(const pubsub_config *config, const sl_record *record, uint32_t key,
                             sl_buffer *out) {
    static const char *const operations[] = {"INSERT", "UPDATE", "DELETE"};
    SL_AUTO_FREE char *fingerprint = sl_format("%016" PRIx64, record->schema->fingerprint);
    SL_AUTO_FREE char *time = sl_format("%" PRId64, record->commit_micros / 1000);
    SL_AUTO_FREE char *key_text = sl_format("%" PRIu32, key);
    SL_AUTO_FREE char *index = sl_format("%" PRIu64, record->transaction_index);
    SL_AUTO_FREE char *count = sl_format("%" PRIu64, record->transaction_count);
    bool is_placed = record->transaction_count > 0;
    oracle_attribute all[] = {attribute("table", record->table.data),
                              attribute("op", operations[record->operation]),
                              attribute("schema_fingerprint", fingerprint),
                              attribute(config->timestamp_label, time),
                              attribute(config->id_label, record->id.data),
                              attribute(is_placed ? "transaction" : NULL, record->transaction.data),
                              attribute(is_placed ? "transaction_index" : NULL, index),
                              attribute(is_placed ? "transaction_count" : NULL, count),
                              attribute(config->attributes.count > 0 ? "env" : NULL, "a=b")};
    oracle_attribute *present[SL_COUNT(all)];
    Google__Pubsub__V1__PubsubMessage message = GOOGLE__PUBSUB__V1__PUBSUB_MESSAGE__INIT;
    message.data = (ProtobufCBinaryData){record->value.size, (uint8_t *)record->value.data};
    message.attributes = present;
    for (size_t i = 0; i < SL_COUNT(all); i++)
        if (all[i].key != NULL)
            present[message.n_attributes++] = &all[i];
    if (config->ordering)
        message.ordering_key = key_text;

    Google__Pubsub__V1__PublishRequest request = GOOGLE__PUBSUB__V1__PUBLISH_REQUEST__INIT;
    request.messages = (Google__Pubsub__V1__PubsubMessage *[]){&message};
    request.n_messages = 1;
    char *at = sl_buffer_reserve(out, protobuf_c_message_get_packed_size(&request.base));
    out->size += protobuf_c_message_pack(&request.base, (uint8_t *)at);
}

static sl_bytes random_name(sl_buffer *room) {
    sl_buffer_add_char(room, 'n');
    add_random_text(room, 200);
    return sl_text(sl_buffer_text(room));
}

static void compare_with_the_oracle(void) {
    pubsub_config config = {.timestamp_label = one_in(2) ? "ts" : NULL,
                            .id_label = one_in(2) ? "id" : NULL,
                            .attributes = {(const char *[]){"env=a=b"}, random_below(2)},
                            .ordering = !one_in(4),
                            .ordering_keys = INT64_C(1) << random_below(17)};
    SL_AUTO(message_format_free) message_format format = message_format_make(&config, 0);
    SL_AUTO(sl_buffer_free) sl_buffer table = {0};
    SL_AUTO(sl_buffer_free) sl_buffer id = {0};
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    /* Sizes on both sides of each step in the size of a length. */
    for (size_t size = random_below(200) + (one_in(4) ? 16200 : 0); value.size < size;)
        sl_buffer_add_char(&value, (char)random_word());
    sl_record record = {.table = random_name(&table),
                        .operation = (sl_operation)random_below(3),
                        .commit_micros = (int64_t)random_word() >> random_below(64),
                        .id = random_name(&id),
                        .value = one_in(10) ? (sl_bytes){0} : sl_buffer_bytes(&value),
                        .schema = &(sl_schema){.fingerprint = random_word() >> random_below(64)}};
    record.key = record.id;
    if (one_in(2)) {
        record.transaction = record.id;
        record.transaction_count = 1 + random_below(1200);
        record.transaction_index = random_below(record.transaction_count);
    }

    SL_AUTO(sl_buffer_free) sl_buffer ours = {0};
    SL_AUTO(sl_buffer_free) sl_buffer theirs = {0};
    pubsub_message message = message_plan(&format, &record, &topic);
    size_t value_at = message_write(&message, &ours);
    pack_with_oracle(&config, &record, message.key, &theirs);
    assert_true(sl_bytes_equal(sl_buffer_bytes(&ours), sl_buffer_bytes(&theirs)));
    assert_memory_equal(ours.data + value_at, value.data, record.value.size);
}

TEST(messages_are_the_bytes_that_protobuf_c_writes) {
    for_each_seed(5000, compare_with_the_oracle);
}

static bool record_fits(const message_format *format, const sl_record *record) {
    pubsub_message message = message_plan(format, record, &topic);
    sl_error why;
    return message_fits(&message, &why);
}

TEST(a_record_fits_up_to_the_last_byte_of_each_limit) {
    pubsub_config config = {.id_label = "id", .ordering = true, .ordering_keys = 1};
    SL_AUTO(message_format_free) message_format format = message_format_make(&config, 0);
    SL_AUTO_FREE char *zeros = sl_alloc(PUBSUB_MAX_REQUEST_BYTES);
    sl_record record = {.table = SL_LITERAL("T"),
                        .id = SL_LITERAL("i"),
                        .key = SL_LITERAL("{}"),
                        .value = {zeros, 9000000},
                        .schema = &(sl_schema){0}};
    SL_AUTO(sl_buffer_free) sl_buffer packed = {0};
    pack_with_oracle(&config, &record, 0, &packed);
    Google__Pubsub__V1__PublishRequest head = GOOGLE__PUBSUB__V1__PUBLISH_REQUEST__INIT;
    head.topic = topic.name;
    record.value.size += 10000000 - packed.size - protobuf_c_message_get_packed_size(&head.base);
    assert_true(record_fits(&format, &record));
    record.value.size++;
    assert_false(record_fits(&format, &record));

    record.value.size = 1;
    record.id = record.table = (sl_bytes){zeros, 1024};
    assert_true(record_fits(&format, &record));
    record.id.size++;
    assert_false(record_fits(&format, &record));
    format.id_label.size = 0;
    assert_true(record_fits(&format, &record));
    record.table.size++;
    assert_false(record_fits(&format, &record));
}

/* The hashes are from xxHash's own library. */
TEST(rows_keep_their_keys_from_release_to_release) {
    static const struct {
        const char *key;
        uint64_t hash;
    } rows[] = {
        {"{\"Id\":\"7\"}", 0xe88bf1ea1d15aacc},
        {"{\"AccountId\":\"12\",\"Region\":\"eu\",\"TransferId\":\"900\"}", 0x188c50b987b9c7cc}};
    for (size_t i = 0; i < SL_COUNT(rows); i++) {
        sl_record record = {.key = sl_text(rows[i].key)};
        assert_int_equal(message_plan(&(message_format){.key_count = 65521}, &record, &topic).key,
                         rows[i].hash % 65521);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_gives_each_table_a_topic),
        cmocka_unit_test(invalid_patterns_are_refused),
        cmocka_unit_test(a_table_that_makes_an_invalid_id_is_named),
        cmocka_unit_test(tables_whose_names_give_one_topic_are_refused),
        cmocka_unit_test(a_route_is_part_of_a_topics_id_as_it_is_or_not_at_all),
        cmocka_unit_test(missing_topics_give_up_their_places_and_their_memory),
        cmocka_unit_test(two_routes_never_share_a_topic),
        cmocka_unit_test(a_watermark_topic_is_refused_where_records_could_reach_it),
        cmocka_unit_test(a_watermark_is_published_once_saved_and_only_if_it_has_risen),
        cmocka_unit_test(a_table_that_is_known_ahead_keeps_its_topic),
        SEEDED_TEST(messages_are_the_bytes_that_protobuf_c_writes),
        cmocka_unit_test(a_record_fits_up_to_the_last_byte_of_each_limit),
        cmocka_unit_test(rows_keep_their_keys_from_release_to_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
