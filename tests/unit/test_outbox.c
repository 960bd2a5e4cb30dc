/* The outbox's columns where the emulator cannot show them, and EventRouter's expansion of JSON,
 * whose expected results are Debezium 3.7.1's. */
#include "encode/formats/outbox_column.h"
#include "support.h"

#define AUTO_BUFFER SL_AUTO(sl_buffer_free) sl_buffer

/* Columns --------------------------------------------------------------------------------------*/

/* Both texts have ' for ". `expected` is NULL for a value that is not of its type. */
static void expect_column(sl_column_type type, sl_event_converter converter, const char *json,
                          const char *expected) {
    sl_column column = {.name = SL_LITERAL("c"), .type = type};
    sl_outbox_column *planned = sl_outbox_column_new(sl_columns_make(&column, 1), 0, converter);
    SL_AUTO_FREE char *text = with_double_quotes(json);
    sl_json scanner = sl_json_scan(sl_text(text));
    sl_json_cell cell;
    assert_true(sl_json_next(&scanner, &cell));
    AUTO_BUFFER out = {0};
    sl_datum datum = {.values.writer = {&out, .is_json = true}};
    assert_true(sl_outbox_column_add(planned, &datum, &cell));
    sl_buffer_free(&datum.values.scratch);
    sl_outbox_column_free(planned);

    require((datum.mismatch != NULL) == (expected == NULL), "%s", json);
    SL_AUTO_FREE char *wanted = expected != NULL ? with_double_quotes(expected) : NULL;
    if (wanted != NULL)
        expect_bytes(sl_buffer_bytes(&out), wanted);
}

TEST(a_column_is_its_own_text_or_bytes) {
    static const struct {
        sl_column_type type;
        const char *json, *expected;
    } cases[] = {
        {{.code = SL_TYPE_INT64}, "'7'", "7"},
        {{.code = SL_TYPE_INT64}, "7", "7"},
        {{.code = SL_TYPE_INT64}, "'seven'", NULL},
        {{.code = SL_TYPE_ENUM}, "'2'", "2"},
        {{.code = SL_TYPE_FLOAT64}, "1.50e3", "1500"},
        {{.code = SL_TYPE_FLOAT64}, "'NaN'", "NaN"},
        {{.code = SL_TYPE_FLOAT32}, "'-Infinity'", "-Infinity"},
        {{.code = SL_TYPE_UUID},
         "'00000000-0000-4000-8000-00000000000a'",
         "00000000-0000-4000-8000-00000000000a"},
        {{.code = SL_TYPE_TIMESTAMP},
         "'2026-01-02T03:04:05.123456789Z'",
         "2026-01-02T03:04:05.123456789Z"},
        {{.code = SL_TYPE_JSON}, "{'a': 1}", "{'a': 1}"},
        {{.code = SL_TYPE_STRING}, "'\\ud800'", NULL},
        {{.code = SL_TYPE_PROTO}, "'CAE='", "\b\1"},
        {{.code = SL_TYPE_BYTES}, "'Pz8\\/'", "???"},
        {{.code = SL_TYPE_BYTES}, "'CAE'", NULL},
        {{.code = SL_TYPE_BYTES, .is_array = true}, "['CAE=', null]", "['CAE=',null]"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        expect_column(cases[i].type, SL_EVENT_AS_IT_IS, cases[i].json, cases[i].expected);
}

TEST(a_converter_spells_it_as_connect_does) {
    sl_column_type real = {.code = SL_TYPE_FLOAT64}, bytes = {.code = SL_TYPE_BYTES};
    expect_column(real, SL_EVENT_STRING, "1500", "1500.0");
    expect_column(real, SL_EVENT_JSON_WITHOUT_SCHEMAS, "null", "null");
    expect_column(bytes, SL_EVENT_HEADER, "'CAE='", "CAE=");
    expect_column(bytes, SL_EVENT_JSON, "'CAE='",
                  "{'schema':{'type':'bytes','optional':true},'payload':'CAE='}");
}

/* Expansion ------------------------------------------------------------------------------------*/

enum { KEEPS_ALL = SL_EXPANSION_KEEPS_NULLS | SL_EXPANSION_KEEPS_EMPTY_ARRAYS };

static void expect_outcome(sl_bytes text, sl_expansion how, sl_expansion_outcome outcome,
                           const char *expected) {
    AUTO_BUFFER out = {0};
    require(sl_json_expand(&out, text, how) == outcome, "%.200s", text.data);
    expect_bytes(sl_buffer_bytes(&out), expected);
}

/* Both texts have ' for ". `expected` is NULL for a payload that stays a string. */
static void expect_expansion(const char *payload, sl_expansion how, const char *expected) {
    SL_AUTO_FREE char *text = with_double_quotes(payload);
    SL_AUTO_FREE char *wanted = with_double_quotes(expected != NULL ? expected : "");
    expect_outcome(sl_text(text), how, expected != NULL ? SL_EXPANDED : SL_LEFT_AS_TEXT, wanted);
}

TEST(members_without_a_type_are_dropped_unless_kept) {
    const char *payload =
        "{'none': null, 'empty': [], 'holes': [null, 'x'], 'real': 1e21} and more";
    expect_expansion(payload, (sl_expansion){0}, "{'holes':[null,'x'],'real':1.0E21}");
    expect_expansion(payload, (sl_expansion){.keeps = KEEPS_ALL},
                     "{'none':null,'empty':[],'holes':[null,'x'],'real':1.0E21}");
}

TEST(an_arrays_objects_share_their_members) {
    expect_expansion(
        "{'items': [{'a': 1}, {}]}", (sl_expansion){.schema_name = "p"},
        "{'schema':{'type':'struct','fields':[{'type':'array','items':{'type':'struct',"
        "'fields':[{'type':'int32','optional':true,'field':'a'}],'optional':false,"
        "'name':'p.items'},'optional':true,'field':'items'}],'optional':true,"
        "'name':'p'},'payload':{'items':[{'a':1},{'a':null}]}}");
}

TEST(a_payload_without_a_schema_stays_a_string) {
    static const char *const payloads[] = {"",
                                           " {}",
                                           "[1, 2]",
                                           "{'cut': ",
                                           "{'': 1}",
                                           "{'a': [{'b': 1}, null, {}]}",
                                           "{'a': [null]}",
                                           "{'a': [1, 'b']}",
                                           "{'a': [1, 4294967296]}",
                                           "{'a': [{'b': 1}, {'b': 1.5}]}",
                                           "{'a': 18446744073709551616}"};
    for (size_t i = 0; i < SL_COUNT(payloads); i++)
        expect_expansion(payloads[i], (sl_expansion){0}, NULL);
}

TEST(a_payload_past_a_limit_is_refused) {
    expect_outcome(SL_LITERAL("{\"a\":1e999}"), (sl_expansion){0}, SL_NOT_EXPANDABLE, "");
    expect_outcome(SL_LITERAL("{\"a\":\"\\ud800\"}"), (sl_expansion){0}, SL_NOT_EXPANDABLE, "");

    AUTO_BUFFER deep = {0};
    for (size_t i = 0; i < 4 * SL_JSON_MAX_DEPTH; i++)
        sl_buffer_add(&deep, sl_text(i < 2 * SL_JSON_MAX_DEPTH ? i > 0 ? "\"a\":{" : "{" : "}"));
    expect_outcome(sl_text(sl_buffer_text(&deep)), (sl_expansion){0}, SL_NOT_EXPANDABLE, "");

    AUTO_BUFFER growing = {0};
    sl_buffer_printf(&growing, "{\"a\":[{\"%0*d\":1}", 4096, 0);
    for (size_t i = 0; i < 64; i++)
        sl_buffer_add(&growing, SL_LITERAL(",{}"));
    sl_buffer_add(&growing, SL_LITERAL("]}"));
    expect_outcome(sl_text(sl_buffer_text(&growing)), (sl_expansion){0}, SL_NOT_EXPANDABLE, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_is_its_own_text_or_bytes),
        cmocka_unit_test(a_converter_spells_it_as_connect_does),
        cmocka_unit_test(members_without_a_type_are_dropped_unless_kept),
        cmocka_unit_test(an_arrays_objects_share_their_members),
        cmocka_unit_test(a_payload_without_a_schema_stays_a_string),
        cmocka_unit_test(a_payload_past_a_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
