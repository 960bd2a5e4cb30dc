/* The decoder for mutable key ranges, on records that protobuf-c packs. */
#include "base/text/utf8.h"
#include "google/spanner/v1/change_stream.pb-c.h"
#include "records.h"
#include "support.h"

#define TIME "{'seconds': 1700000000, 'nanos': 5000}"
#define TIME_SEEN "2023-11-14T22:13:20.000005Z"

static const char data_record[] =
    "{'data_change_record': {'commit_timestamp': " TIME ","
    " 'record_sequence': '963d1af435fb3e79-0000000a', 'server_transaction_id': 'NTQ5/w==',"
    " 'is_last_record_in_transaction_in_partition': true, 'table': 'audit.Events',"
    " 'column_metadata': ["
    "  {'name': 'Id', 'type': {'code': 2}, 'is_primary_key': true, 'ordinal_position': 1},"
    "  {'name': 'A\\tB', 'type': {'code': 1}, 'is_primary_key': true, 'ordinal_position': 2},"
    "  {'name': 'Sums', 'ordinal_position': 5,"
    "   'type': {'code': 8, 'array_element_type': {'code': 10, 'type_annotation': 2}}},"
    "  {'name': 'Rate', 'type': {'code': 3}, 'ordinal_position': 6},"
    "  {'name': 'Home', 'type': {'code': 13, 'proto_type_fqn': 'a.B'}, 'ordinal_position': 7},"
    "  {'name': 'New', 'type': {'code': 77}, 'ordinal_position': 8}],"
    " 'mods': ["
    "  {'keys': [{'value': '7'}, {'column_metadata_index': 1, 'value': true}],"
    "   'old_values': [{'column_metadata_index': 2, 'value': null}],"
    "   'new_values': [{'column_metadata_index': 2, 'value': ['1.50', null]},"
    "    {'column_metadata_index': 3, 'value': -0.25}, {'column_metadata_index': 5, 'value': "
    "'\\n'}]},"
    "  {'keys': [{'column_metadata_index': 1, 'value': false}, {'value': null}]}],"
    " 'mod_type': 20, 'value_capture_type': 10, 'number_of_records_in_transaction': 4,"
    " 'number_of_partitions_in_transaction': 3, 'transaction_tag': 't', 'is_system_transaction': "
    "true}}";

static const char data_seen[] =
    "UPDATE audit.Events " TIME_SEEN " NTQ5/w==/963d1af435fb3e79-0000000a OLD_AND_NEW_VALUES "
    "last=1 system=1 of=4/3 tag=t\n"
    "column 1 Id {'code':'INT64'} key\n"
    "column 2 A\tB {'code':'BOOL'} key\n"
    "column 5 Sums {'array_element_type':{'code':'NUMERIC','type_annotation':'PG_NUMERIC'},"
    "'code':'ARRAY'} array\n"
    "column 6 Rate {'code':'FLOAT64'}\n"
    "column 7 Home {'code':'PROTO','proto_type_fqn':'a.B'}\n"
    "column 8 New {'code':'77'}\n"
    "mod {'A\\tB':true,'Id':'7'} old={'Sums':null} "
    "new={'New':'\\n','Rate':-0.25,'Sums':['1.50',null]}\n"
    "mod {'A\\tB':false,'Id':null} old={} new={}\n";

static const char event_record[] =
    "{'partition_event_record': {'commit_timestamp': " TIME ", 'partition_token': 'p',"
    " 'move_in_events': [{'source_partition_token': 'a'}, {}, {'source_partition_token': 'b'}],"
    " 'move_out_events': [{'destination_partition_token': 'c'}]}}";

static sl_bytes pack(const json_t *record) {
    return pack_message(&google__spanner__v1__change_stream_record__descriptor, record);
}

static void expect_record(test_decoder *self, const char *text, const char *lines) {
    json_auto_t *record = parse_json(text);
    SL_AUTO_FREE char *expected = with_double_quotes(lines);
    expect_ok(decode_packed(self, pack_in_base64(pack(record))), &self->err);
    expect_bytes(sl_buffer_bytes(&self->seen), expected);
}

TEST(every_field_of_every_kind_of_record_is_read) {
    AUTO_DECODER *self = test_decoder_new(PROTO, USUAL_ORDER);
    for (int cached = 0; cached < 2; cached++)
        expect_record(self, data_record, data_seen);
    expect_record(self, "{'heartbeat_record': {'timestamp': " TIME "}}",
                  "heartbeat " TIME_SEEN "\n");
    expect_record(self,
                  "{'partition_start_record': {'start_timestamp': " TIME
                  ", 'partition_tokens': ['a', 'b']}}",
                  "start " TIME_SEEN " a b\n");
    expect_record(self, event_record, "in " TIME_SEEN " a b\nout " TIME_SEEN " c\n");
    expect_record(self, "{'partition_end_record': {'end_timestamp': " TIME "}}",
                  "end " TIME_SEEN "\n");
}

TEST(a_malformed_field_is_named_and_nothing_of_its_record_is_delivered) {
    static const struct {
        const char *field, *value;
    } cases[] = {
        {"commit_timestamp", "{}"},
        {"commit_timestamp", "{'seconds': 1, 'nanos': -1}"},
        {"commit_timestamp", "{'seconds': 9223372036854775807}"},
        {"record_sequence", "''"},
        {"server_transaction_id", "''"},
        {"table", "''"},
        {"mod_type", "0"},
        {"mod_type", "15"},
        {"column_metadata", "[]"},
        {"column_metadata", "[{'name': 'Id'}]"},
        {"column_metadata", "[{'type': {'code': 2}}]"},
        {"mods", "[{'keys': [{'column_metadata_index': 6, 'value': '1'}]}]"},
        {"mods", "[{'keys': [{'column_metadata_index': -1, 'value': '1'}]}]"},
        {"mods", "[{'keys': [{'value': '1'}, {'value': '2'}]}]"},
        {"mods", "[{'keys': [{}]}]"},
        {"mods", "[{'keys': [{'value': {}}]}]"},
    };
    AUTO_DECODER *self = test_decoder_new(PROTO, USUAL_ORDER);
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        json_auto_t *record = parse_json(data_record);
        json_object_set_new(json_object_get(record, "data_change_record"), cases[i].field,
                            parse_json(cases[i].value));
        expect_fatal(decode_packed(self, pack_in_base64(pack(record))), &self->err, cases[i].field);
        assert_int_equal(self->seen.size, 0);
    }
}

TEST(a_row_that_is_no_change_record_is_refused) {
    AUTO_DECODER *self = test_decoder_new(PROTO, USUAL_ORDER);
    json_auto_t *text = json_string("not base64!!"), *null = json_null();
    expect_fatal(decode_packed(self, pack_value(text)), &self->err, "base64");
    expect_fatal(decode_packed(self, pack_value(null)), &self->err, "base64");
    expect_fatal(decode_packed(self, pack_in_base64(SL_LITERAL("\x32\x00"))), &self->err,
                 "no kind");
}

static void decode_damaged_record(void) {
    AUTO_DECODER *self = test_decoder_new(PROTO, USUAL_ORDER);
    json_auto_t *record = parse_json(one_in(4) ? event_record : data_record);
    SL_AUTO(sl_buffer_free) sl_buffer bytes = {0};
    sl_buffer_add(&bytes, pack(record));
    do
        mutate(&bytes);
    while (bytes.size > 0 && one_in(3));
    if (decode_packed(self, pack_in_base64(sl_buffer_bytes(&bytes))) == SL_OK)
        assert_true(sl_utf8_valid(sl_buffer_bytes(&self->seen)));
    else
        assert_int_equal(self->seen.size, 0);
    expect_record(self, data_record, data_seen);
}

TEST(a_damaged_record_gives_valid_text_or_an_error_and_leaves_the_decoder_sound) {
    for_each_seed(2000, decode_damaged_record);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_every_kind_of_record_is_read),
        cmocka_unit_test(a_malformed_field_is_named_and_nothing_of_its_record_is_delivered),
        cmocka_unit_test(a_row_that_is_no_change_record_is_refused),
        SEEDED_TEST(a_damaged_record_gives_valid_text_or_an_error_and_leaves_the_decoder_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
