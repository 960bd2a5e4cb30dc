/* Rows out of PartialResultSet messages, however those are cut. */
#include <unistd.h>

#include "messages.h"
#include "spanner/client/result_set.h"
#include "support.h"

#define AUTO_RESULT SL_AUTO(sl_result_set_free) sl_result_set
#define ONE_COLUMN "'metadata': {'rowType': {'fields': [{'name': 'c'}]}}"

static sl_error err;

static sl_status take_metadata(void *context, sl_bytes metadata, sl_error *error) {
    (void)context, (void)metadata, (void)error;
    return SL_OK;
}

static json_t *json_of(sl_value value) {
    double number;
    switch (value.kind) {
    case SL_VALUE_STRING:
        return json_stringn_nocheck(value.bytes.data, value.bytes.size);
    case SL_VALUE_NUMBER:
        memcpy(&number, value.bytes.data, sizeof number);
        return json_real(number);
    case SL_VALUE_BOOL:
        return json_boolean(value.flag);
    case SL_VALUE_NULL:
        return json_null();
    case SL_VALUE_INVALID:
        return json_object();
    case SL_VALUE_LIST:
        break;
    }
    json_t *array = json_array();
    sl_wire list = sl_list_scan(value);
    for (sl_value element; sl_list_next(&list, &element);)
        json_array_append_new(array, json_of(element));
    return array;
}

static sl_status take_row(void *rows, sl_wire row, sl_error *error) {
    (void)error;
    json_t *values = json_array();
    for (sl_value value; sl_row_next(&row, &value);)
        json_array_append_new(values, json_of(value));
    assert_false(row.failed);
    json_array_append_new(rows, values);
    return SL_OK;
}

/* The message is gone afterwards, as it is in the reader. */
static sl_status add_bytes(sl_result_set *result, sl_bytes message, json_t *rows) {
    static const sl_result_handler handler = {take_metadata, take_row};
    SL_AUTO_FREE char *copy = exact_copy(message);
    return sl_result_set_add(result, (sl_bytes){copy, message.size}, &handler, rows, &err);
}

static sl_status add(sl_result_set *result, const json_t *message, json_t *rows) {
    sl_status status = add_bytes(result, pack_result_set(message), rows);
    messages_release();
    return status;
}

static sl_status add_text(sl_result_set *result, const char *message) {
    json_auto_t *parsed = parse_json(message), *rows = json_array();
    return add(result, parsed, rows);
}

static void expect_rows(const json_t *messages, const json_t *expected) {
    AUTO_RESULT result = {0};
    json_auto_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(messages); i++)
        expect_ok(add(&result, json_array_get(messages, i), rows), &err);
    assert_false(sl_result_set_is_mid_row(&result));
    assert_int_equal(result.row.capacity, 0);
    require(json_equal(rows, expected), "expected %s\nbut got  %s", json_dumps(expected, 0),
            json_dumps(rows, 0));
}

/* Google's cases -------------------------------------------------------------------------------*/

/* Two cases expect a number for an INT64 or NUMERIC, which their own chunks give as a string. */
static json_t *as_on_the_wire(const json_t *value, const json_t *type) {
    if (json_is_array(value)) {
        const json_t *fields = json_object_get(json_object_get(type, "structType"), "fields");
        json_t *array = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(
                array,
                as_on_the_wire(json_array_get(value, i),
                               fields != NULL ? json_object_get(json_array_get(fields, i), "type")
                                              : json_object_get(type, "arrayElementType")));
        return array;
    }
    if (!json_is_number(value))
        return json_deep_copy(value);
    if (strcmp(json_string_value(json_object_get(type, "code")), "FLOAT64") == 0)
        return json_real(json_number_value(value));
    return json_sprintf("%g", json_number_value(value));
}

static void expect_cases_pass(const char *name, size_t count) {
    if (access(CHUNKING_CASES, F_OK) != 0) {
        print_message("Google's chunking cases are not in %s\n", CHUNKING_CASES);
        skip();
    }
    SL_AUTO_FREE char *path = sl_format("%s/%s", CHUNKING_CASES, name);
    json_auto_t *file = json_load_file(path, 0, NULL);
    assert_int_equal(json_array_size(json_object_get(file, "tests")), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *test = json_array_get(json_object_get(file, "tests"), i);
        const json_t *chunks = json_object_get(test, "chunks");
        json_auto_t *messages = json_array();
        for (size_t j = 0; j < json_array_size(chunks); j++) {
            const char *text = json_string_value(json_array_get(chunks, j));
            assert_int_equal(json_array_append_new(messages, json_loads(text, 0, NULL)), 0);
        }
        const json_t *metadata = json_object_get(json_array_get(messages, 0), "metadata");
        json_auto_t *type = json_pack("{s{sO}}", "arrayElementType", "structType",
                                      json_object_get(metadata, "rowType"));
        json_auto_t *expected =
            as_on_the_wire(json_object_get(json_object_get(test, "result"), "value"), type);
        expect_rows(messages, expected);
    }
}

TEST(the_acceptance_cases_of_googles_node_client_pass) {
    expect_cases_pass("streaming-read-acceptance-test.json", 16);
}

TEST(the_acceptance_cases_of_googles_java_client_pass) {
    expect_cases_pass("read_tests.json", 17);
}

/* Random cuts ----------------------------------------------------------------------------------*/

static json_t *random_value(int depth) {
    size_t kind = random_below(depth < 6 ? 9 : 6);
    if (kind < 3)
        return kind == 0 ? json_null() : kind == 1 ? json_boolean(one_in(2)) : json_real(depth);
    if (kind < 6) {
        SL_AUTO(sl_buffer_free) sl_buffer text = {0};
        add_random_text(&text, one_in(8) ? 200 : 3);
        return json_string(sl_buffer_text(&text));
    }
    json_t *array = json_array();
    for (size_t left = random_below(5); left > 0; left--)
        json_array_append_new(array, random_value(depth + 1));
    return array;
}

static bool can_chunk(const json_t *value) {
    return json_is_string(value) || json_is_array(value);
}

/* Leaves the first part in `value`, and returns the rest. A string may be cut within a character.
 */
static json_t *cut(json_t *value) {
    if (json_is_string(value)) {
        size_t at = random_below(json_string_length(value) + 1);
        json_t *rest = json_string_nocheck(json_string_value(value) + at);
        json_string_setn_nocheck(value, json_string_value(value), at);
        return rest;
    }
    size_t at = random_below(json_array_size(value) + 1);
    json_t *rest = json_array(), *last = at > 0 ? json_array_get(value, at - 1) : NULL;
    /* Neighbours of one kind would be merged, so the cut must then go through the first. */
    const json_t *next = json_array_get(value, at);
    if (can_chunk(last) && (one_in(2) || (next != NULL && last->type == next->type)))
        json_array_append_new(rest, cut(last));
    for (; json_array_size(value) > at; json_array_remove(value, at))
        json_array_append(rest, json_array_get(value, at));
    return rest;
}

static json_t *add_message(json_t *messages) {
    json_array_append_new(messages, json_pack("{s[]}", "values"));
    return json_array_get(messages, json_array_size(messages) - 1);
}

/* *rows gets protobuf-c's reading of each row, sent whole. */
static json_t *random_messages(json_t *rows) {
    size_t width = 1 + random_below(3);
    json_t *messages = json_array(), *message = add_message(messages), *fields = json_array();
    json_object_set_new(message, "metadata", json_pack("{s{so}}", "rowType", "fields", fields));
    for (size_t i = 0; i < width; i++)
        json_array_append_new(fields, json_pack("{ss}", "name", "c"));

    for (size_t left = 1 + random_below(4); left > 0; left--) {
        json_t *row = json_array();
        for (size_t i = 0; i < width; i++)
            json_array_append_new(row, random_value(0));
        json_auto_t *whole = json_pack("{so}", "values", row);
        json_array_append_new(rows, unpack_values(pack_result_set(whole)));
        for (size_t i = 0; i < width; i++) {
            for (json_t *part = json_incref(json_array_get(row, i)); part != NULL;) {
                json_array_append_new(json_object_get(message, "values"), part);
                part = can_chunk(part) && !one_in(3) ? cut(part) : NULL;
                json_object_set_new(message, "chunkedValue", json_boolean(part != NULL));
                for (bool more = part != NULL || one_in(3); more; more = one_in(8))
                    message = add_message(messages);
            }
        }
    }
    return messages;
}

static void compare_random_cuts(void) {
    json_auto_t *rows = json_array(), *messages = random_messages(rows);
    expect_rows(messages, rows);
}

TEST(rows_cut_anywhere_come_out_as_protobuf_c_reads_them_whole) {
    for_each_seed(1000, compare_random_cuts);
}

static void output_damage(void) {
    json_auto_t *rows = json_array(), *messages = random_messages(rows);
    AUTO_RESULT result = {0};
    sl_status status = SL_OK;
    for (size_t i = 0; status == SL_OK && i < json_array_size(messages); i++) {
        SL_AUTO(sl_buffer_free) sl_buffer message = {0};
        sl_buffer_add(&message, pack_result_set(json_array_get(messages, i)));
        if (one_in(3))
            mutate(&message);
        status = add_bytes(&result, sl_buffer_bytes(&message), rows);
    }
    messages_release();
    assert_int_not_equal(status, SL_RETRY);
}

TEST(damaged_messages_are_never_read_out_of_bounds) {
    for_each_seed(1000, output_damage);
}

/* Refusals -------------------------------------------------------------------------------------*/

TEST(a_message_that_is_cut_short_gives_none_of_its_rows) {
    json_auto_t *message = parse_json("{" ONE_COLUMN ", 'values': ['a', 'b']}");
    json_auto_t *rows = json_array();
    sl_bytes packed = pack_result_set(message);
    AUTO_RESULT result = {0};
    expect_fatal(add_bytes(&result, (sl_bytes){packed.data, packed.size - 1}, rows), &err,
                 "not valid protobuf");
    assert_int_equal(json_array_size(rows), 0);
}

TEST(values_without_a_row_type_are_refused) {
    AUTO_RESULT result = {0};
    expect_ok(add_text(&result, "{}"), &err);
    expect_fatal(add_text(&result, "{'values': ['a']}"), &err, "before their row type");
}

TEST(a_chunk_must_go_on_as_a_string_or_list_of_its_own_kind) {
    const char *const pairs[][2] = {
        {"'a'", "['b']"}, {"['a']", "'b'"}, {"'a'", "null"}, {"1", "2"}};
    for (size_t i = 0; i < SL_COUNT(pairs); i++) {
        AUTO_RESULT result = {0};
        SL_AUTO_FREE char *first =
            sl_format("{" ONE_COLUMN ", 'values': [%s], 'chunkedValue': true}", pairs[i][0]);
        SL_AUTO_FREE char *second = sl_format("{'values': [%s]}", pairs[i][1]);
        expect_ok(add_text(&result, first), &err);
        assert_true(sl_result_set_is_mid_row(&result));
        expect_fatal(add_text(&result, second), &err, "another kind");
    }
}

TEST(a_chunk_may_be_nested_up_to_the_limit_and_no_deeper) {
    json_auto_t *message = parse_json("{" ONE_COLUMN ", 'values': ['a'], 'chunkedValue': true}");
    for (int depth = 1; depth < 40; depth++) {
        AUTO_RESULT result = {0};
        sl_status status = add(&result, message, NULL);
        if (depth <= SL_RESULT_MAX_CHUNK_DEPTH)
            expect_ok(status, &err);
        else
            expect_fatal(status, &err, "lists deep");
        json_object_set_new(message, "values",
                            json_pack("[O]", json_object_get(message, "values")));
    }
}

TEST(a_row_is_refused_as_soon_as_it_passes_the_limit) {
    enum { CHUNK_BYTES = 8 << 20 };
    AUTO_RESULT result = {0};
    expect_ok(add_text(&result, "{" ONE_COLUMN "}"), &err);
    SL_AUTO_FREE char *text = memset(sl_alloc(CHUNK_BYTES + 1), 'x', CHUNK_BYTES);
    json_auto_t *chunk = json_pack("{s:[s],s:b}", "values", text, "chunkedValue", true);
    sl_bytes message = pack_result_set(chunk);
    static const sl_result_handler ignore = {sl_result_ignore_metadata, sl_result_ignore_row};
    for (size_t size = CHUNK_BYTES; size < SL_RESULT_MAX_ROW_BYTES; size += CHUNK_BYTES)
        expect_ok(sl_result_set_add(&result, message, &ignore, NULL, &err), &err);
    expect_fatal(sl_result_set_add(&result, message, &ignore, NULL, &err), &err, "256 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_acceptance_cases_of_googles_node_client_pass),
        cmocka_unit_test(the_acceptance_cases_of_googles_java_client_pass),
        SEEDED_TEST(rows_cut_anywhere_come_out_as_protobuf_c_reads_them_whole),
        SEEDED_TEST(damaged_messages_are_never_read_out_of_bounds),
        cmocka_unit_test(a_message_that_is_cut_short_gives_none_of_its_rows),
        cmocka_unit_test(values_without_a_row_type_are_refused),
        cmocka_unit_test(a_chunk_must_go_on_as_a_string_or_list_of_its_own_kind),
        cmocka_unit_test(a_chunk_may_be_nested_up_to_the_limit_and_no_deeper),
        cmocka_unit_test(a_row_is_refused_as_soon_as_it_passes_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
