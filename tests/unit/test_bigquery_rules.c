/* The BigQuery sink's pure rules. */
#include <inttypes.h>

#include "bigquery/rules/error_class.h"
#include "bigquery/rules/json_numbers.h"
#include "bigquery/rules/names.h"
#include "bigquery/rules/note.h"
#include "bigquery/rules/sequence.h"
#include "model/change.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

static sl_error err;

static void expect_sequence(const char *id, int64_t micros, const char *expected) {
    char sequence[SEQUENCE_BYTES + 1] = "";
    assert_int_equal(sequence_of(sl_text(id), micros, sequence), expected != NULL);
    if (expected != NULL)
        assert_string_equal(sequence, expected);
}

/* Tables keep these numbers, so they must never change. */
TEST(a_sequence_number_has_the_parts_of_its_id) {
    expect_sequence("19700101T000001.000002003Z:ABCDEFGHI:00000012:000034:c5897095", 1000002,
                    "000000003B9AD1D3/4142434445464748/0000000000000000/0000000012000034");
    expect_sequence("19700101T000001.000002000Z:a:b:963d1af435fb3e79-00000001:000000:c5897095",
                    1000002, "000000003B9AD1D0/613A620000000000/963d1af435fb3e79/0000000001000000");
    expect_sequence("19700101T000001.000002001Z:0123456789abcdef0123456789abcdef:c5897095", 1000002,
                    "000000003B9AD1D1/FFFFFFFFFFFFFFFF/FFFFFFFFFFFFFFFF/FFFFFFFFFFFFFFFF");
    expect_sequence("17:0123456789abcdef0123456789abcdef:c5897095", 1000002,
                    "000000003B9AD1D0/FFFFFFFFFFFFFFFF/FFFFFFFFFFFFFFFF/FFFFFFFFFFFFFFFF");
    expect_sequence("19700101T000001.000002000Z:t:12345678901:000000:c5897095", 1000002, NULL);
    expect_sequence("19700101T000001.000002000Z:t:0000000x:000000:c5897095", 1000002, NULL);
    expect_sequence("short:00000000:000000:c5897095", 1000002, NULL);
}

/* Adds the id of a change to one row. Each part has few values, so that two often share it. */
static void add_random_change(sl_buffer *id, char sequence[SEQUENCE_BYTES], bool is_mutable) {
    static const char *const highs[] = {"0fffffffffffffff", "963d1af435fb3e79", "a000000000000000"};
    static const uint64_t numbers[] = {0, 9, 10, 79999};
    SL_AUTO_FREE char *transaction = sl_format("%cjQxOTE0MDE0", "/AMz"[random_below(4)]);
    SL_AUTO_FREE char *place = sl_format("%s%s%08" PRIu64, is_mutable ? highs[random_below(3)] : "",
                                         is_mutable ? "-" : "", numbers[random_below(4)]);
    sl_change_record record = {.commit_time = 1700000000 * SL_SECOND + random_between(998, 1001),
                               .transaction_id = sl_text(transaction),
                               .sequence = sl_text(place)};
    sl_change_add_id(id, &record, numbers[random_below(4)], (sl_bytes){0},
                     &(sl_origin_hash){"c589709"});
    assert_true(sequence_of(sl_buffer_bytes(id), record.commit_time / SL_MICROSECOND, sequence));
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static void compare_two_changes(void) {
    AUTO_BUFFER first = {0}, second = {0};
    char a[SEQUENCE_BYTES], b[SEQUENCE_BYTES];
    bool is_mutable = one_in(2);
    add_random_change(&first, a, is_mutable);
    add_random_change(&second, b, is_mutable);
    require(sign(strncasecmp(a, b, SEQUENCE_BYTES)) ==
                sign(sl_bytes_compare(sl_buffer_bytes(&first), sl_buffer_bytes(&second))),
            "%s, %s", sl_buffer_text(&first), sl_buffer_text(&second));
}

TEST(sequence_numbers_sort_as_ids_do) {
    for_each_seed(5000, compare_two_changes);
}

TEST(a_number_survives_if_it_is_a_64_bit_integer_or_a_double) {
    static const char *const kept[] = {"[0,-0,0.0,1.50,1e22,10000000000000000000000,5e-324]",
                                       "[-9223372036854775808,18446744073709551615]",
                                       "{\"a\":0.30000000000000004,\"b\":1.7976931348623157E+308}",
                                       "[\"18446744073709551616\",\"\\\" 1e999\",true,false]"};
    static const char *const rounded[] = {"18446744073709551616", "[1,-9223372036854775809]",
                                          "{\"\\\\\":1e999}",     "1e-999",
                                          "0.10000000000000001",  "1.00000000000000000001"};
    AUTO_BUFFER scratch = {0};
    for (size_t i = 0; i < SL_COUNT(kept); i++)
        require(json_numbers_survive(sl_text(kept[i]), &scratch), "%s", kept[i]);
    for (size_t i = 0; i < SL_COUNT(rounded); i++)
        require(!json_numbers_survive(sl_text(rounded[i]), &scratch), "%s", rounded[i]);
}

TEST(a_name_that_bigquery_forbids_is_escaped) {
    static const char *const columns[][2] = {{"Id", "Id"},
                                             {"price$", "price_x24"},
                                             {"2nd", "_x32nd"},
                                             {"_change_type", "_x5Fchange_type"},
                                             {"_Spanline_key", "_x5FSpanline_key"}};
    for (size_t i = 0; i < SL_COUNT(columns); i++) {
        SL_AUTO_FREE char *name = names_column(columns[i][0]);
        assert_string_equal(name, columns[i][1]);
    }
    bigquery_config config = {.dataset = "projects/a.b:c-1/datasets/D_1", .table = "x-{table}"};
    expect_ok(names_validate(&config, &err), &err);
    SL_AUTO_FREE char *id = names_table(&config, "audit.a`/b");
    SL_AUTO_FREE char *quoted = names_in_sql(&config, id);
    assert_string_equal(quoted, "`a.b:c-1.D_1.x-audit_a_x60_x2Fb`");
}

TEST(a_setting_cannot_lead_out_of_its_dataset) {
    static const char *const wrong[][2] = {{"p.d", "t"},
                                           {"projects/p/datasets/", "t"},
                                           {"projects/../datasets/d", "t"},
                                           {"projects/p/datasets/d/tables/t", "t"},
                                           {"projects/p/datasets/d", ""},
                                           {"projects/p/datasets/d", "../{table}"},
                                           {"projects/p/datasets/d", "{Table}"}};
    for (size_t i = 0; i < SL_COUNT(wrong); i++) {
        bigquery_config config = {.dataset = wrong[i][0], .table = wrong[i][1]};
        require(names_validate(&config, &err) == SL_FATAL, "%s, %s", wrong[i][0], wrong[i][1]);
    }
}

/* Notes are stored, so this text must always be read. */
TEST(a_note_keeps_its_streams) {
    sl_bytes text =
        SL_LITERAL("{\"oldest_reader\":1,\"streams\":[{\"name\":\"a\",\"rows\":1,\"since_micros\":"
                   "2},{\"name\":\"b\",\"rows\":5000000000,\"since_micros\":1700000000000000}]}");
    SL_AUTO(note_free) stream_note note = {0};
    expect_ok(note_decode(text, &note, &err), &err);
    AUTO_BUFFER again = {0};
    note_encode(&note, &again);
    assert_true(sl_bytes_equal(sl_buffer_bytes(&again), text));
    assert_int_equal(note_decode((sl_bytes){text.data, text.size - 1}, &note, &err), SL_FATAL);
    assert_int_equal(note_decode(SL_LITERAL("{\"oldest_reader\":2,\"streams\":[]}"), &note, &err),
                     SL_FATAL);
}

TEST(only_a_request_with_an_offset_can_turn_out_to_have_worked) {
    sl_rpc_status exists = {.code = GRPC_STATUS_ALREADY_EXISTS};
    assert_int_equal(error_class_of(&exists, REQUEST_APPEND, true), ERROR_CLASS_DONE);
    assert_int_equal(error_class_of(&exists, REQUEST_APPEND, false), ERROR_CLASS_FATAL);
    sl_rpc_status beyond = {.code = GRPC_STATUS_OUT_OF_RANGE};
    assert_int_not_equal(error_class_of(&beyond, REQUEST_APPEND, true), ERROR_CLASS_DONE);
    assert_int_equal(error_class_of(&beyond, REQUEST_FLUSH, true), ERROR_CLASS_STREAM_LOST);
    sl_rpc_status absent = {.code = GRPC_STATUS_NOT_FOUND};
    assert_int_equal(error_class_of(&absent, REQUEST_FLUSH, true), ERROR_CLASS_STREAM_LOST);
    assert_int_equal(error_class_of(&absent, REQUEST_APPEND, false), ERROR_CLASS_NO_TABLE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sequence_number_has_the_parts_of_its_id),
        SEEDED_TEST(sequence_numbers_sort_as_ids_do),
        cmocka_unit_test(a_number_survives_if_it_is_a_64_bit_integer_or_a_double),
        cmocka_unit_test(a_name_that_bigquery_forbids_is_escaped),
        cmocka_unit_test(a_setting_cannot_lead_out_of_its_dataset),
        cmocka_unit_test(a_note_keeps_its_streams),
        cmocka_unit_test(only_a_request_with_an_offset_can_turn_out_to_have_worked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
