/* The Pub/Sub sink's topic names and messages, with protobuf-c as the oracle. */
#include <inttypes.h>

#include "google/pubsub/v1/pubsub.pb-c.h"
#include "pubsub/message.h"
#include "support.h"

typedef Google__Pubsub__V1__PubsubMessage__AttributesEntry oracle_attribute;

static const pubsub_topic topic = {.name = "projects/p/topics/bank"};

static void expect_topic(const char *pattern, const char *table, const char *name) {
    sl_error err;
    expect_ok(topic_pattern_validate(pattern, &err), &err);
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
    };
    for (size_t i = 0; i < SL_COUNT(patterns); i++) {
        sl_error err;
        expect_fatal(topic_pattern_validate(patterns[i], &err), &err, "topic: ");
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
    oracle_attribute all[] = {attribute("table", record->table.data),
                              attribute("op", operations[record->operation]),
                              attribute("schema_fingerprint", fingerprint),
                              attribute(config->timestamp_label, time),
                              attribute(config->id_label, record->id.data),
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
    SL_AUTO(message_format_free) message_format format = message_format_make(&config);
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
    SL_AUTO(message_format_free) message_format format = message_format_make(&config);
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
        cmocka_unit_test(a_table_that_is_known_ahead_keeps_its_topic),
        SEEDED_TEST(messages_are_the_bytes_that_protobuf_c_writes),
        cmocka_unit_test(a_record_fits_up_to_the_last_byte_of_each_limit),
        cmocka_unit_test(rows_keep_their_keys_from_release_to_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
