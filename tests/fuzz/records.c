/* The three decoders, and every format behind them. The input is one row: a list for GoogleSQL's
 * decoder, JSON for PostgreSQL's, or a ChangeStreamRecord. Each decoder gets to try it. */
#include <nettle/base64.h>

#include "base/json/scanner.h"
#include "encode/cells.h"
#include "encode/encoder.h"
#include "encode/formats/registry.h"
#include "spanner/stream/decode_googlesql.h"
#include "spanner/stream/decode_postgresql.h"
#include "spanner/stream/decode_proto.h"
#include "target.h"

/* Whatever was encoded can be read, and none of it when it is cut short. */
static void read_cells(const sl_table_schema *table, sl_bytes value) {
    sl_cells room = {0};
    sl_typed_rows rows;
    SL_ASSERT(!sl_cells_read(table, (sl_bytes){value.data, value.size / 2}, &room, &rows));
    SL_ASSERT(sl_cells_read(table, value, &room, &rows));
    const sl_cell *row = rows.after != NULL ? rows.after : rows.before;
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    for (size_t i = 0; i < table->column_count; i++)
        SL_ASSERT((sl_cell_text(table->columns[i], &row[i], &text).data != NULL) ==
                  (row[i].state == SL_CELL_VALUE));
    free(room.items);
}

static void encode(const sl_change_record *record, const sl_format_config *format_config) {
    static const sl_source_facts facts = {
        .project = "p", .instance = "i", .database = "d", .stream = "s"};
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = sl_schema_cache_new();
    SL_AUTO(sl_encoder_free)
    sl_encoder *encoder =
        sl_encoder_new((sl_encoder_setup){.format_config = format_config,
                                          .untyped_format = sl_formats[SL_FORMAT_MOD],
                                          .source = &facts,
                                          .origin = sl_origin_hash_of("s"),
                                          .schemas = schemas,
                                          .log = {.connector = "c", .sink = "s"}});
    SL_AUTO(sl_buffer_free) sl_buffer bytes = {0};
    sl_outputs outputs = {0};
    sl_error err;
    if (sl_encoder_add(encoder, record, &bytes, &outputs, &err) == SL_OK) {
        SL_FOR_EACH (output, &outputs) {
            sl_bytes key = {bytes.data + output->key.offset, output->key.size};
            sl_bytes value = {bytes.data + output->value.offset, output->value.size};
            SL_ASSERT(sl_json_is_object(key));
            if (output->schema->table != NULL)
                read_cells(output->schema->table, value);
            SL_ASSERT(format_config->encoding != SL_ENCODING_JSON ||
                      sl_format_config_has_events(format_config) ||
                      (sl_json_is_object(value) && memchr(value.data, '\n', value.size) == NULL));
        }
    }
    free(outputs.items);
}

/* The first column is the route, and the last is all the rest. */
static void encode_events(const sl_change_record *record, bool expands_json) {
    SL_AUTO_FREE char *first = sl_bytes_dup(record->columns.items[0].name);
    SL_AUTO_FREE char *last = sl_bytes_dup(record->columns.items[record->columns.count - 1].name);
    if (strchr(first, '$') != NULL || strchr(last, '$') != NULL)
        return; /* A setting would take it for a reference. */
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    sl_settings_set(&settings, "outbox.route", first);
    sl_settings_set(&settings, "outbox.id", last);
    sl_settings_set(&settings, "outbox.key", last);
    sl_settings_set(&settings, "outbox.payload", last);
    sl_settings_set(&settings, "outbox.value_converter", expands_json ? "json" : NULL);
    sl_settings_set(&settings, "outbox.expand_json", expands_json ? "true" : NULL);

    const sl_format_ops *format = sl_formats[SL_FORMAT_OUTBOX];
    SL_AUTO_FREE void *own = sl_alloc(format->config_size);
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    sl_setting_error err;
    if (sl_settings_bind(&(sl_binding){format->options, own}, 1, &settings, &memory, &err) == SL_OK)
        encode(record, &(sl_format_config){format, own, .encoding = SL_ENCODING_JSON});
}

static sl_status take_data(void *context, const sl_change_record *record, sl_error *err) {
    (void)context, (void)err;
    for (int32_t format = SL_FORMAT_MOD; format < SL_FORMAT_OUTBOX; format++)
        for (sl_encoding encoding = SL_ENCODING_AVRO; encoding <= SL_ENCODING_JSON; encoding++)
            encode(record, &(sl_format_config){.format = sl_formats[format],
                                               .encoding = encoding,
                                               .rows = SL_ROWS_CAPTURED});
    encode(record, &(sl_format_config){.format = &sl_typed_format, .rows = SL_ROWS_CAPTURED});
    for (int expands_json = 0; record->columns.count > 0 && expands_json <= 1; expands_json++)
        encode_events(record, expands_json);
    return SL_OK;
}

static void take_time(void *context, sl_time time) {
    (void)context;
    SL_ASSERT(time >= 0);
}

static sl_status take_end(void *context, sl_time time, sl_error *err) {
    (void)err;
    take_time(context, time);
    return SL_OK;
}

static sl_status take_children(void *context, sl_time time, sl_children *children, sl_error *err) {
    SL_FOR_EACH (child, children)
        SL_ASSERT(sl_decoder_is_token(sl_text(child->token)));
    return take_end(context, time, err);
}

static sl_status take_tokens(void *context, sl_time time, const sl_string_list *tokens,
                             sl_error *err) {
    SL_FOR_EACH (token, tokens)
        SL_ASSERT(sl_decoder_is_token(sl_text(*token)));
    return take_end(context, time, err);
}

static sl_status take_event(void *context, sl_time time, const sl_string_list *sources,
                            const sl_string_list *destinations, sl_error *err) {
    SL_TRY(take_tokens(context, time, sources, err));
    return take_tokens(context, time, destinations, err);
}

void fuzz(sl_bytes input) {
    static const sl_stream_handler handler = {.data = take_data,
                                              .heartbeat = take_time,
                                              .children = take_children,
                                              .start = take_tokens,
                                              .event = take_event,
                                              .end = take_end};
    static const sl_googlesql_fields in_order = {.kinds = {0, 1, 2},
                                                 .data = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
                                                 .column = {0, 1, 2, 3},
                                                 .mod = {0, 1, 2},
                                                 .heartbeat = {0},
                                                 .children = {0, 2},
                                                 .child = {0, 1}};
    size_t base64_size = BASE64_ENCODE_RAW_LENGTH(input.size);
    SL_AUTO_FREE char *base64 = sl_alloc(base64_size);
    base64_encode_raw(base64, input.size, (const uint8_t *)input.data);
    sl_value as_list = {.kind = SL_VALUE_LIST, .bytes = input};
    sl_value as_json = {.kind = SL_VALUE_STRING, .bytes = input};
    sl_value as_proto = {.kind = SL_VALUE_STRING, .bytes = {base64, base64_size}};

    /* A decoder serves one stream, and so one kind of row. */
    sl_decoder decoders[] = {{.handler = &handler}, {.handler = &handler}, {.handler = &handler}};
    sl_error err;
    sl_status first[] = {sl_googlesql_decode(&decoders[0], &in_order, as_list, &err),
                         sl_postgresql_decode(&decoders[1], as_json, &err),
                         sl_proto_decode(&decoders[2], as_proto, &err)};
    /* What it has cached must not change the result. */
    SL_ASSERT(first[0] == sl_googlesql_decode(&decoders[0], &in_order, as_list, &err));
    SL_ASSERT(first[1] == sl_postgresql_decode(&decoders[1], as_json, &err));
    SL_ASSERT(first[2] == sl_proto_decode(&decoders[2], as_proto, &err));
    for (size_t i = 0; i < SL_COUNT(decoders); i++)
        sl_decoder_free(&decoders[i]);
}
