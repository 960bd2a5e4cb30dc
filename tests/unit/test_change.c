/* Keys, column types, ids and identities. Consumers and checkpoints keep these, so none of the
 * spellings here may ever change. */
#include <stdio.h>

#include "model/change.h"
#include "model/key.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

static sl_error err;

/* Column k has the type. */
static sl_status add_key(sl_buffer *out, const char *code, const char *object) {
    SL_AUTO_FREE char *type = sl_format("{\"code\":\"%s\"}", code);
    SL_AUTO_FREE char *quoted = with_double_quotes(object);
    sl_column column = {.name = SL_LITERAL("k"), .is_key = true};
    assert_true(sl_column_type_parse(sl_text(type), &column.type));
    AUTO_BUFFER scratch = {0};
    return sl_key_add(out, sl_text(quoted), sl_columns_make(&column, 1), &scratch, &err);
}

static void expect_key(const char *code, const char *object, const char *expected) {
    AUTO_BUFFER key = {0};
    SL_AUTO_FREE char *quoted = with_double_quotes(expected);
    expect_ok(add_key(&key, code, object), &err);
    expect_bytes(sl_buffer_bytes(&key), quoted);
}

TEST(every_form_of_a_key_value_gives_one_spelling) {
    /* The type, the spelling, and other forms. */
    const char *const cases[][6] = {
        {"INT64", "'7'", "7", "'007'"},
        {"INT64", "'-9223372036854775808'", "-9223372036854775808"},
        {"INT64", "null"},
        {"BOOL", "true", "'true'"},
        {"FLOAT64", "1.1", "'1.1'", "11e-1", "1.1000000000000001"},
        {"FLOAT64", "0", "-0.0"},
        {"FLOAT64", "1e+21", "1000000000000000000000"},
        {"FLOAT64", "'NaN'"},
        {"FLOAT64", "'-Infinity'"},
        {"NUMERIC", "'1200'", "'1.2e3'", "'1200.000'", "12E+2"},
        {"NUMERIC", "'-0.001'", "'-1e-3'", "'-00.0010'"},
        {"NUMERIC", "'0'", "'-0.0'", "'0e5'"},
        {"NUMERIC", "'99999999999999999999999999999.999999999'"},
        {"STRING", "'\xC3\xA9/\\n\xF0\x9F\x98\x80'", "'\\u00E9\\/\\u000a\\ud83d\\ude00'"},
        {"STRING", "'a\\u0000b'"},
        {"STRING", "''"},
        {"BYTES", "'/+8='", "'\\/+8='"},
        {"DATE", "'0001-01-01'"},
        {"TIMESTAMP", "'2020-01-01T08:00:00.12Z'", "'2020-01-01T00:00:00.120000-08:00'"},
        {"TIMESTAMP", "'0001-01-01T00:00:00Z'", "'1-01-01T00:00:00Z'"},
        {"TIMESTAMP", "'0999-01-01T00:00:00Z'", "'999-01-01T00:00:00Z'"},
        {"TIMESTAMP", "'9999-12-31T23:59:59.999999999Z'"},
        {"UUID", "'123e4567-e89b-12d3-a456-42661417400f'",
         "'123E4567-E89B-12D3-A456-42661417400F'"},
        {"ENUM", "'3'", "3"},
        {"NOT_INVENTED_YET", "1.50"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO_FREE char *expected = sl_format("{'k':%s}", cases[i][1]);
        for (size_t form = 1; cases[i][form] != NULL; form++) {
            SL_AUTO_FREE char *object = sl_format("{ 'k': %s }", cases[i][form]);
            expect_key(cases[i][0], object, expected);
        }
    }
}

TEST(a_keys_members_are_sorted_bytewise_by_name) {
    expect_key("INT64", "{'k': 1, 'ab': 'x', '\\u0061': 'y', 'Z': 'z'}",
               "{'Z':'z','a':'y','ab':'x','k':'1'}");
    expect_key("INT64", "{}", "{}");
}

TEST(a_key_that_does_not_fit_its_type_is_refused) {
    const char *const cases[][2] = {
        {"INT64", "{'k': '9223372036854775808'}"},
        {"INT64", "{'k': 1.5}"},
        {"BOOL", "{'k': 1}"},
        {"FLOAT64", "{'k': '1x'}"},
        {"FLOAT64", "{'k': ''}"},
        {"NUMERIC", "{'k': '1.2.3'}"},
        {"NUMERIC", "{'k': '1e999999999'}"},
        {"TIMESTAMP", "{'k': '2020-01-01'}"},
        {"STRING", "{'k': '\\ud83d'}"},
        {"STRING", "['k']"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        AUTO_BUFFER key = {0};
        expect_fatal(add_key(&key, cases[i][0], cases[i][1]), &err, "key");
    }
}

TEST(column_types_are_read_with_their_annotations_and_elements) {
    static const struct {
        const char *json;
        sl_type_code code;
        bool is_array;
    } cases[] = {
        {"{'code':'FLOAT32'}", SL_TYPE_FLOAT32, false},
        {"{'code':'PROTO','proto_type_fqn':'a.B'}", SL_TYPE_PROTO, false},
        {"{'code':'JSON','type_annotation':'PG_JSONB'}", SL_TYPE_JSON, false},
        {"{'type_annotation':'PG_NUMERIC','code':'NUMERIC'}", SL_TYPE_PG_NUMERIC, false},
        {"{'array_element_type':{'code':'NUMERIC','type_annotation':'PG_NUMERIC'},'code':'ARRAY'}",
         SL_TYPE_PG_NUMERIC, true},
        {"{'code':'GEOGRAPHY'}", SL_TYPE_UNKNOWN, false},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        SL_AUTO_FREE char *json = with_double_quotes(cases[i].json);
        sl_column_type type;
        assert_true(sl_column_type_parse(sl_text(json), &type));
        assert_true(type.code == cases[i].code && type.is_array == cases[i].is_array);
    }
}

static void add_id(sl_buffer *out, sl_time time, const char *transaction, const char *sequence,
                   size_t index) {
    sl_change_record record = {
        .commit_time = time, .transaction_id = sl_text(transaction), .sequence = sl_text(sequence)};
    sl_origin_hash origin = sl_origin_hash_of("db/s");
    sl_change_add_id(out, &record, index, (sl_bytes){0}, &origin);
}

TEST(ids_and_identities_never_change) {
    AUTO_BUFFER id = {0};
    add_id(&id, 1767323045123456000, "NjQx", "00000001", 12);
    expect_bytes(sl_buffer_bytes(&id), "20260102T030405.123456000Z:NjQx:00000001:000012:7c17b101");
    sl_identity identity = sl_change_identity(SL_LITERAL("NjQx"), SL_LITERAL("00000001"));
    assert_int_equal(identity.low, 0x504B3A67DAFB9647);
    assert_int_equal(identity.high, 0x09CF7AA9A295AE6D);
}

static void compare_ids_of_one_row(void) {
    static const sl_time gaps[] = {1, SL_MICROSECOND, SL_SECOND, 86400 * SL_SECOND};
    sl_time time = random_between(0, 7000000000) * SL_SECOND;
    unsigned sequence = 0;
    size_t index = 0;
    char transaction[24] = "first", sequence_text[16];
    AUTO_BUFFER previous = {0};
    for (int i = 0; i < 20; i++) {
        if (one_in(3)) {
            time += RANDOM_ITEM(gaps) * random_between(1, 999);
            snprintf(transaction, sizeof transaction, "%zu", random_below(2000));
            index = sequence = 0;
        } else if (one_in(2)) {
            sequence += (unsigned)random_between(1, 20);
            index = 0;
        } else {
            index += 1 + random_below(20);
        }
        snprintf(sequence_text, sizeof sequence_text, "%0*x", one_in(2) ? 8 : 1, sequence);
        sl_buffer id = {0};
        add_id(&id, time, transaction, sequence_text, index);
        assert_true(sl_bytes_compare(sl_buffer_bytes(&previous), sl_buffer_bytes(&id)) < 0);
        sl_buffer_free(&previous);
        previous = id;
    }
}

TEST(ids_sort_bytewise_in_a_rows_order_of_changes) {
    for_each_seed(300, compare_ids_of_one_row);
}

TEST(a_copy_shares_what_is_in_the_storage_and_copies_the_rest) {
    sl_buffer block = {0};
    sl_mod *mod = (void *)sl_buffer_reserve(&block, SL_WORTH_SHARING_BYTES);
    block.size = SL_WORTH_SHARING_BYTES;
    *mod = (sl_mod){.key = {strcpy((char *)(mod + 1), "{}"), 2}};
    sl_change_record record = {
        .mods = mod, .mod_count = 1, .storage = sl_shared_buffer_take_if_large(&block)};
    size_t size;
    sl_change_record *first = sl_change_record_copy(&record, &size);
    sl_shared_buffer_release(&record.storage);
    assert_ptr_equal(first->mods, mod);
    assert_true(size > SL_WORTH_SHARING_BYTES);

    char looked_up[] = "{\"A\":1}";
    mod->looked_up = sl_text(looked_up);
    sl_change_record *second = sl_change_record_copy(first, &size);
    sl_change_record_free(first);
    looked_up[0] = '\0';
    assert_ptr_equal(second->mods->key.data, mod + 1);
    expect_bytes(second->mods->key, "{}");
    expect_bytes(second->mods->looked_up, "{\"A\":1}");
    sl_change_record_free(second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_a_key_value_gives_one_spelling),
        cmocka_unit_test(a_keys_members_are_sorted_bytewise_by_name),
        cmocka_unit_test(a_key_that_does_not_fit_its_type_is_refused),
        cmocka_unit_test(column_types_are_read_with_their_annotations_and_elements),
        cmocka_unit_test(ids_and_identities_never_change),
        cmocka_unit_test(a_copy_shares_what_is_in_the_storage_and_copies_the_rest),
        SEEDED_TEST(ids_sort_bytewise_in_a_rows_order_of_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
