/* The two dialects' decoders, which must give the same for the same records. */
#include "base/text/utf8.h"
#include "engine/reader/batch_builder.h"
#include "engine/sink/host.h"
#include "google/spanner/v1/change_stream.pb-c.h"
#include "records.h"
#include "support.h"

static const char data_row[] =
    "{'data_change_record': {'commit_timestamp': '2023-02-24T17:17:00.678847-08:00',"
    " 'record_sequence': '00000002', 'server_transaction_id': 'NTQ5/w==',"
    " 'is_last_record_in_transaction_in_partition': true, 'table_name': 'audit.Pl\\u00e4yers',"
    " 'column_types': ["
    "  {'name': 'Id', 'type': {'code': 'INT64'}, 'is_primary_key': true, 'ordinal_position': 1},"
    "  {'name': 'A\\tB', 'type': {'code': 'BOOL'}, 'is_primary_key': true, 'ordinal_position': 2},"
    "  {'name': 'Tags', 'type': {'array_element_type': {'code': 'STRING'}, 'code': 'ARRAY'},"
    "   'is_primary_key': false, 'ordinal_position': 5}],"
    " 'mods': ["
    "  {'keys': {'Id': 7, 'A\\tB': 'true'}, 'new_values': {'Tags': ['x\\n', null]},"
    "   'old_values': {'Tags': null}},"
    "  {'keys': {'A\\tB': false, 'Id': '8'}, 'new_values': {}, 'old_values': null}],"
    " 'mod_type': 'UPDATE', 'value_capture_type': 'OLD_AND_NEW_VALUES',"
    " 'number_of_records_in_transaction': 4, 'number_of_partitions_in_transaction': 3,"
    " 'transaction_tag': 'a\\\\b', 'is_system_transaction': true}}";

#define DATA_SEEN(system, tag)                                                                     \
    "UPDATE audit.Pl\xC3\xA4yers 2023-02-25T01:17:00.678847Z NTQ5/w==/00000002 "                   \
    "OLD_AND_NEW_VALUES last=1 system=" system " of=4/3 tag=" tag "\n"                             \
    "column 1 Id {'code':'INT64'} key\n"                                                           \
    "column 2 A\tB {'code':'BOOL'} key\n"                                                          \
    "column 5 Tags {'array_element_type':{'code':'STRING'},'code':'ARRAY'} array\n"                \
    "mod {'A\\tB':true,'Id':'7'} old={'Tags':null} new={'Tags':['x\\n',null]}\n"                   \
    "mod {'A\\tB':false,'Id':'8'} old={} new={}\n"

static const char heartbeat_row[] =
    "{'heartbeat_record': {'timestamp': '2023-02-24T23:59:59.000000+05:30'}}";

static const char children_row[] =
    "{'child_partitions_record': {'start_timestamp': '2022-05-20T08:23:10.12375Z',"
    " 'record_sequence': '00000001', 'child_partitions': ["
    "  {'token': 'merged', 'parent_partition_tokens': ['a', 'b']},"
    "  {'token': 'empty', 'parent_partition_tokens': []},"
    "  {'token': 'documented', 'parent_partition_tokens': [null]},"
    "  {'token': 'absent', 'parent_partition_tokens': null}]}}";

static const char *const all_rows[] = {data_row, heartbeat_row, children_row};

static void expect_seen(test_decoder *self, sl_status status, const char *lines) {
    SL_AUTO_FREE char *expected = with_double_quotes(lines);
    expect_ok(status, &self->err);
    expect_bytes(sl_buffer_bytes(&self->seen), expected);
}

static void expect_row(test_decoder *self, const char *text, const char *lines) {
    json_auto_t *row = parse_json(text);
    expect_seen(self, decode_row(self, row), lines);
}

static void expect_every_field(field_order order) {
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, order);
        for (int cached = 0; cached < 2; cached++)
            expect_row(self, data_row, DATA_SEEN("1", "a\\b"));
        expect_row(self, heartbeat_row, "heartbeat 2023-02-24T18:29:59Z\n");
        expect_row(self, children_row,
                   "child merged 2022-05-20T08:23:10.12375Z a b\n"
                   "child empty 2022-05-20T08:23:10.12375Z\n"
                   "child documented 2022-05-20T08:23:10.12375Z\n"
                   "child absent 2022-05-20T08:23:10.12375Z\n");
    }
}

TEST(every_field_of_every_kind_of_record_is_read) {
    expect_every_field(USUAL_ORDER);
}

static void expect_every_field_in_a_random_order(void) {
    expect_every_field(RANDOM_ORDER);
}

TEST(fields_are_found_by_name_in_any_order_and_among_unknown_ones) {
    for_each_seed(50, expect_every_field_in_a_random_order);
}

TEST(records_from_before_transaction_tags_are_read) {
    json_auto_t *row = parse_json(data_row);
    json_object_del(json_object_get(row, "data_change_record"), "transaction_tag");
    json_object_del(json_object_get(row, "data_change_record"), "is_system_transaction");
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, LEGACY_ORDER);
        expect_seen(self, decode_row(self, row), DATA_SEEN("0", ""));
    }
}

TEST(a_row_type_without_a_needed_field_is_refused) {
    AUTO_DECODER *self = test_decoder_new(GOOGLESQL, USUAL_ORDER);
    json_object_del(json_object_get(self->shape, "data_change_record"), "mod_type");
    expect_fatal(test_decoder_find_places(self), &self->err, "no field mod_type");
}

TEST(fillers_are_passed_over_and_every_element_is_read) {
    AUTO_DECODER *self = test_decoder_new(GOOGLESQL, USUAL_ORDER);
    expect_row(self,
               "[{'data_change_record': [null, {}, {'mods': []}], 'heartbeat_record': [{}, null],"
               "  'child_partitions_record': [{'child_partitions': []}]}, null,"
               " {'data_change_record': [], 'heartbeat_record': ["
               "  {'timestamp': '2020-01-01T00:00:01Z'}, {'timestamp': '2020-01-01T00:00:02Z'}]}]",
               "heartbeat 2020-01-01T00:00:01Z\nheartbeat 2020-01-01T00:00:02Z\n");
}

static sl_status decode_text(test_decoder *self, const char *text) {
    SL_AUTO_FREE char *quoted = with_double_quotes(text);
    json_auto_t *value = json_string_nocheck(quoted);
    return decode_packed(self, pack_value(value));
}

TEST(jsonb_may_have_white_space_escapes_and_null_kinds) {
    AUTO_DECODER *self = test_decoder_new(POSTGRESQL, USUAL_ORDER);
    expect_seen(self,
                decode_text(self, " { 'data_change_record' : null , 'child_partitions_record' : {"
                                  " 'x': [{}], 'start_timestamp' : '2020-01-01T00:00:00+00:00' ,"
                                  " 'child_partitions' : [ { 'token' : 'a\\/\\u0062' } ] } }\n"),
                "child a/b 2020-01-01T00:00:00Z\n");
}

TEST(column_lists_that_share_a_cache_slot_do_not_mix) {
    enum { LISTS = 2 * SL_COLUMN_CACHE_SLOTS };
    json_auto_t *row = parse_json(data_row);
    json_t *columns = json_object_get(json_object_get(row, "data_change_record"), "column_types");
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        for (int i = 0; i < 2 * LISTS; i++) {
            json_object_set_new(json_array_get(columns, 2), "name",
                                json_sprintf("\n%d", i % LISTS));
            SL_AUTO_FREE char *line = sl_format("column 5 \n%d ", i % LISTS);
            expect_ok(decode_row(self, row), &self->err);
            assert_non_null(strstr(sl_buffer_text(&self->seen), line));
        }
    }
}

/* Malformed records ----------------------------------------------------------------------------*/

/* Replaces the first member of that name, at any depth. */
static bool replace(json_t *json, const char *name, const char *value) {
    if (json_object_get(json, name) != NULL)
        return json_object_set_new(json, name, parse_json(value)) == 0;
    const char *key;
    json_t *member;
    json_object_foreach (json, key, member)
        if (replace(member, name, value))
            return true;
    return json_array_size(json) > 0 && replace(json_array_get(json, 0), name, value);
}

TEST(a_malformed_field_is_named_and_nothing_of_its_record_is_delivered) {
    static const struct {
        const char *row, *field, *value, *named;
    } cases[] = {
        {data_row, "commit_timestamp", "null", NULL},
        {data_row, "commit_timestamp", "'2023-02-30T00:00:00Z'", NULL},
        {data_row, "commit_timestamp", "'2023-02-03T00:00:00'", NULL},
        {data_row, "record_sequence", "''", NULL},
        {data_row, "server_transaction_id", "null", NULL},
        {data_row, "is_last_record_in_transaction_in_partition", "'perhaps'", NULL},
        {data_row, "table_name", "['T']", NULL},
        {data_row, "table_name", "true", NULL},
        {data_row, "table_name", "5", NULL},
        {data_row, "mod_type", "'UPSERT'", NULL},
        {data_row, "value_capture_type", "null", NULL},
        {data_row, "number_of_records_in_transaction", "'9223372036854775808'", NULL},
        {data_row, "number_of_partitions_in_transaction", "1.5", NULL},
        {data_row, "transaction_tag", "['t']", NULL},
        {data_row, "is_system_transaction", "1", NULL},
        {data_row, "column_types", "null", NULL},
        {data_row, "column_types", "[5]", NULL},
        {data_row, "name", "''", "column_types"},
        {data_row, "name", "5", "column_types"},
        {data_row, "type", "'INT64'", "column_types"},
        {data_row, "is_primary_key", "'true'", "column_types"},
        {data_row, "ordinal_position", "'first'", "column_types"},
        {data_row, "mods", "null", NULL},
        {data_row, "mods", "'none'", NULL},
        {data_row, "mods", "[['short']]", NULL},
        {data_row, "keys", "null", NULL},
        {data_row, "keys", "[]", ""},
        {data_row, "new_values", "[]", ""},
        {data_row, "old_values", "5", ""},
        {data_row, "data_change_record", "5", ""},
        {heartbeat_row, "timestamp", "'soon'", NULL},
        {heartbeat_row, "timestamp", "5", NULL},
        {children_row, "start_timestamp", "null", NULL},
        {children_row, "child_partitions", "[]", NULL},
        {children_row, "child_partitions", "[null]", NULL},
        {children_row, "token", "''", "child_partitions"},
        {children_row, "token", "5", "child_partitions"},
        {children_row, "parent_partition_tokens", "'a'", "child_partitions"},
        {children_row, "parent_partition_tokens", "['a', 5]", "child_partitions"},
        {children_row, "parent_partition_tokens", "['a', true]", "child_partitions"},
        {children_row, "parent_partition_tokens", "['a', {}]", "child_partitions"},
    };
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        for (size_t i = 0; i < 2 * SL_COUNT(cases); i++) {
            /* Twice each, since a cache might remember it as sound. */
            size_t at = i / 2;
            json_auto_t *row = parse_json(cases[at].row);
            assert_true(replace(row, cases[at].field, cases[at].value));
            sl_status status = decode_row(self, row);
            require(status != SL_OK && self->seen.size == 0, "dialect %d took %s = %s", each,
                    cases[at].field, cases[at].value);
            expect_fatal(status, &self->err, cases[at].named ? cases[at].named : cases[at].field);
        }
        expect_row(self, data_row, DATA_SEEN("1", "a\\b"));
    }
}

TEST(a_key_that_is_not_of_its_type_is_marked_and_kept_as_it_came) {
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        json_auto_t *row = parse_json(data_row);
        assert_true(replace(row, "Id", "'seven'"));
        expect_ok(decode_row(self, row), &self->err);
        const char *seen = sl_buffer_text(&self->seen);
        require(strstr(seen, "unreadable key\n") && strstr(seen, "\"Id\":\"seven\""), "%s", seen);
    }
}

TEST(a_row_that_is_no_change_record_is_refused) {
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        expect_fatal(decode_packed(self, pack_value(json_null())), &self->err, "not");
        expect_fatal(decode_packed(self, SL_LITERAL("\x32\x05")), &self->err, "not");
    }
    AUTO_DECODER *self = test_decoder_new(POSTGRESQL, USUAL_ORDER);
    expect_fatal(decode_text(self, "[]"), &self->err, "not a JSON object");
    expect_fatal(decode_text(self, "{} {}"), &self->err, "not a JSON object");
    expect_fatal(decode_text(self, "{'move_record': {}}"), &self->err, "unknown kind, move_record");
    expect_fatal(decode_text(self, "{'data_change_record': {'mods': [], 'mods': []}}"), &self->err,
                 "mods");
}

TEST(no_part_of_a_row_passes_for_the_whole) {
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        for (size_t i = 0; i < SL_COUNT(all_rows); i++) {
            json_auto_t *row = parse_json(all_rows[i]);
            sl_value whole = sl_value_read(pack_row(self, row));
            for (size_t size = 1; size < whole.bytes.size; size++) {
                SL_AUTO_FREE char *copy = exact_copy((sl_bytes){whole.bytes.data, size});
                sl_value part = {.kind = whole.kind, .bytes = {copy, size}};
                assert_int_equal(decode_value(self, part), SL_FATAL);
            }
        }
    }
}

static void decode_mutations(void) {
    AUTO_DECODER *self = test_decoder_new(one_in(2) ? GOOGLESQL : POSTGRESQL, RANDOM_ORDER);
    json_auto_t *row = parse_json(one_in(2) ? data_row : RANDOM_ITEM(all_rows));
    sl_bytes packed = pack_row(self, row);
    for (int i = 0; i < 200; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer damaged = {0};
        sl_buffer_add(&damaged, packed);
        do
            mutate(&damaged);
        while (one_in(3));
        assert_int_not_equal(decode_packed(self, sl_buffer_bytes(&damaged)), SL_RETRY);
        assert_true(sl_utf8_valid(sl_buffer_bytes(&self->seen)));
    }
    expect_row(self, data_row, DATA_SEEN("1", "a\\b"));
}

TEST(a_damaged_row_gives_valid_text_or_an_error_and_leaves_the_decoder_sound) {
    for_each_seed(100, decode_mutations);
}

/* Allocation -----------------------------------------------------------------------------------*/

static size_t allocations;

/* The linker sends this program's calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define COUNT_CALLS(function, parameters, arguments)                                               \
    void *__real_##function parameters, *__wrap_##function parameters;                             \
    void *__wrap_##function parameters {                                                           \
        allocations++;                                                                             \
        return __real_##function arguments;                                                        \
    }
COUNT_CALLS(malloc, (size_t size), (size))
COUNT_CALLS(calloc, (size_t count, size_t size), (count, size))
COUNT_CALLS(realloc, (void *block, size_t size), (block, size))
COUNT_CALLS(reallocarray, (void *block, size_t count, size_t size), (block, count, size))
COUNT_CALLS(strdup, (const char *text), (text))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

typedef struct batching {
    sl_record_batch *batch;
    sl_batch_builder builder;
} batching;

static sl_status pack_record(void *context, const sl_change_record *record, sl_error *err) {
    static const sl_table table = {.sinks = {UINT32_MAX, UINT32_MAX, UINT32_MAX}};
    batching *into = context;
    return sl_batch_builder_add(&into->builder, into->batch, &table, record, UINT32_MAX, err);
}

/* A sink for each format of changes and each encoding, one with a mask, and a typed one. */
static sl_connector_config every_format_config(void) {
    static const char *const masks[] = {"*=hash"};
    sl_connector_config config = {.name = "c", .source_identity = sl_strdup("s")};
    for (int32_t format = SL_FORMAT_MOD; format < SL_FORMAT_OUTBOX; format++)
        for (int32_t encoding = SL_ENCODING_AVRO; encoding <= SL_ENCODING_JSON; encoding++)
            *SL_PUSH(&config.sinks) = (sl_sink_config){
                .name = "s",
                .format_config = {
                    .format = sl_formats[format], .encoding = encoding, .rows = SL_ROWS_CAPTURED}};
    *SL_PUSH(&config.sinks) = (sl_sink_config){
        .name = "s",
        .format_config = {
            .format = sl_formats[SL_FORMAT_MOD], .mask_columns = {masks, 1}, .mask_key = "key"}};
    *SL_PUSH(&config.sinks) = (sl_sink_config){
        .name = "s", .format_config = {.format = &sl_typed_format, .rows = SL_ROWS_CAPTURED}};
    return config;
}

/* Does with each record what the plugin of a typed sink would. */
static void read_cells(sl_context *context, const sl_batch *batch) {
    const sl_host *host = &sl_host_table;
    assert_int_equal(host->batch_count(batch), 200);
    for (size_t i = 0; i < host->batch_count(batch); i++) {
        sl_record record;
        sl_typed_rows rows;
        host->batch_record(batch, i, &record, sizeof record);
        host->read_rows(context, &record, &rows, sizeof rows);
        const sl_table_schema *table = record.schema->table;
        for (size_t j = 0; j < table->column_count; j++)
            host->cell_text(context, table->columns[j], &rows.after[j]);
    }
}

TEST(decoding_and_encoding_a_record_allocate_nothing_once_warm) {
    json_auto_t *row = parse_json(data_row);
    SL_AUTO(sl_connector_config_free) sl_connector_config config = every_format_config();
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = sl_schema_cache_new();
    sl_source_facts facts = {.project = "p", .instance = "i", .database = "d", .stream = "s"};
    sl_batch_builder_setup setup = {.config = &config, .source = &facts, .schemas = schemas};
    for (dialect each = 0; each < DIALECT_COUNT; each++) {
        batching into = {sl_record_batch_new(config.sinks.count),
                         sl_batch_builder_make(&setup, SIZE_MAX)};
        static const sl_stream_handler handler = {.data = pack_record};
        AUTO_DECODER *self = test_decoder_new(each, USUAL_ORDER);
        self->decoder.handler = &handler;
        self->decoder.context = &into;
        sl_value column = sl_value_read(pack_row(self, row));
        SL_AUTO(sl_context_destroy) sl_context context = {0};
        for (int warm = 0; warm < 2; warm++) {
            sl_record_batch_clear(into.batch);
            allocations = 0;
            for (int i = 0; i < 100; i++)
                expect_ok(decode_value(self, column), &self->err);
            assert_int_equal(into.batch->sinks[1].count, 200);
            read_cells(&context,
                       &(sl_batch){into.batch, &into.batch->sinks[config.sinks.count - 1]});
            assert_int_equal(allocations == 0, warm);
        }
        sl_record_batch_free(into.batch);
        sl_batch_builder_free(&into.builder);
    }
}

static sl_status ignore_record(void *context, const sl_change_record *record, sl_error *err) {
    (void)context, (void)record, (void)err;
    return SL_OK;
}

TEST(decoding_a_proto_record_allocates_nothing_once_warm) {
    static const sl_stream_handler handler = {.data = ignore_record};
    json_auto_t *record = parse_json(
        "{'data_change_record': {'commit_timestamp': {'seconds': 1}, 'record_sequence': '0',"
        " 'server_transaction_id': 't', 'table': 'T', 'mod_type': 10, 'column_metadata':"
        " [{'name': 'K', 'type': {'code': 3}, 'is_primary_key': true}],"
        " 'mods': [{'keys': [{'value': 0.1}]}]}}");
    AUTO_DECODER *self = test_decoder_new(PROTO, USUAL_ORDER);
    self->decoder.handler = &handler;
    sl_value column = sl_value_read(pack_in_base64(
        pack_message(&google__spanner__v1__change_stream_record__descriptor, record)));
    for (int warm = 0; warm < 2; warm++) {
        allocations = 0;
        expect_ok(decode_value(self, column), &self->err);
        assert_int_equal(allocations == 0, warm);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_of_every_kind_of_record_is_read),
        SEEDED_TEST(fields_are_found_by_name_in_any_order_and_among_unknown_ones),
        cmocka_unit_test(records_from_before_transaction_tags_are_read),
        cmocka_unit_test(a_row_type_without_a_needed_field_is_refused),
        cmocka_unit_test(fillers_are_passed_over_and_every_element_is_read),
        cmocka_unit_test(jsonb_may_have_white_space_escapes_and_null_kinds),
        cmocka_unit_test(column_lists_that_share_a_cache_slot_do_not_mix),
        cmocka_unit_test(a_malformed_field_is_named_and_nothing_of_its_record_is_delivered),
        cmocka_unit_test(a_key_that_is_not_of_its_type_is_marked_and_kept_as_it_came),
        cmocka_unit_test(a_row_that_is_no_change_record_is_refused),
        cmocka_unit_test(no_part_of_a_row_passes_for_the_whole),
        SEEDED_TEST(a_damaged_row_gives_valid_text_or_an_error_and_leaves_the_decoder_sound),
        cmocka_unit_test(decoding_and_encoding_a_record_allocate_nothing_once_warm),
        cmocka_unit_test(decoding_a_proto_record_allocates_nothing_once_warm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
