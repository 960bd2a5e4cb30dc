#include "spanner/stream/decode_proto.h"

#include "base/text/base64.h"
#include "spanner/stream/proto_columns.h"

/* Field numbers, as in Google's change_stream.proto. */
enum { KIND_DATA = 1, KIND_HEARTBEAT, KIND_START, KIND_END, KIND_EVENT };
enum { RECORD_TIME = 1 }; /* In every kind. */
enum {
    DATA_SEQUENCE = 2,
    DATA_TRANSACTION_ID = 3,
    DATA_IS_LAST = 4,
    DATA_TABLE = 5,
    DATA_MODS = 7,
    DATA_MOD_TYPE = 8,
    DATA_CAPTURE_TYPE = 9,
    DATA_RECORD_COUNT = 10,
    DATA_PARTITION_COUNT = 11,
    DATA_TAG = 12,
    DATA_IS_SYSTEM = 13,
};
enum { MOD_KEYS = 1, MOD_OLD_VALUES, MOD_NEW_VALUES };
enum { CELL_COLUMN = 1, CELL_VALUE };
enum { START_TOKENS = 3, EVENT_MOVE_INS = 4, EVENT_MOVE_OUTS = 5, MOVE_TOKEN = 1 };
enum { TIME_SECONDS = 1, TIME_NANOS };

#define BYTES(number) SL_WIRE_TAG(number, SL_WIRE_BYTES)
#define VARINT(number) SL_WIRE_TAG(number, SL_WIRE_VARINT)

static bool read_time(sl_bytes message, sl_time *time) {
    uint64_t seconds = 0, nanos = 0;
    sl_wire wire = sl_wire_scan(message);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        if (field.tag == VARINT(TIME_SECONDS))
            seconds = field.varint;
        else if (field.tag == VARINT(TIME_NANOS))
            nanos = field.varint;
    }
    return message.size > 0 && !wire.failed && nanos < SL_SECOND &&
           sl_timestamp_to_time((sl_timestamp){(int64_t)seconds, (int32_t)nanos}, time);
}

/* Data records ---------------------------------------------------------------------------------*/

/* A data record as it was found. */
typedef struct draft {
    sl_change_record record;
    sl_bytes time, columns, mods; /* The last two run from the first such field to the last. */
    uint64_t mod_type, capture_type;
} draft;

static inline void extend(sl_bytes *run, const char *field_start, const char *field_end) {
    run->data = run->data != NULL ? run->data : field_start;
    run->size = (size_t)(field_end - run->data);
}

static bool read_draft(sl_bytes message, draft *found) {
    sl_change_record *record = &found->record;
    sl_wire wire = sl_wire_scan(message);
    sl_wire_field field;
    for (const char *at = message.data; sl_wire_next(&wire, &field); at = wire.rest.data) {
        switch (field.tag) {
        case BYTES(RECORD_TIME):
            found->time = field.bytes;
            break;
        case BYTES(DATA_SEQUENCE):
            record->sequence = field.bytes;
            break;
        case BYTES(DATA_TRANSACTION_ID):
            record->transaction_id = field.bytes;
            break;
        case VARINT(DATA_IS_LAST):
            record->is_last_in_partition = field.varint != 0;
            break;
        case BYTES(DATA_TABLE):
            record->table = field.bytes;
            break;
        case BYTES(SL_COLUMN_METADATA_FIELD):
            extend(&found->columns, at, wire.rest.data);
            break;
        case BYTES(DATA_MODS):
            extend(&found->mods, at, wire.rest.data);
            break;
        case VARINT(DATA_MOD_TYPE):
            found->mod_type = field.varint;
            break;
        case VARINT(DATA_CAPTURE_TYPE):
            found->capture_type = field.varint;
            break;
        case VARINT(DATA_RECORD_COUNT):
            record->records_in_transaction = (int32_t)field.varint;
            break;
        case VARINT(DATA_PARTITION_COUNT):
            record->partitions_in_transaction = (int32_t)field.varint;
            break;
        case BYTES(DATA_TAG):
            record->transaction_tag = field.bytes;
            break;
        case VARINT(DATA_IS_SYSTEM):
            record->is_system_transaction = field.varint != 0;
            break;
        default:
            break;
        }
    }
    return !wire.failed;
}

static bool read_operation(uint64_t mod_type, sl_operation *operation) {
    enum { INSERT = 10, UPDATE = 20, DELETE = 30 };
    *operation = mod_type == INSERT ? SL_INSERT : mod_type == UPDATE ? SL_UPDATE : SL_DELETE;
    return mod_type == INSERT || mod_type == UPDATE || mod_type == DELETE;
}

static sl_bytes capture_name(uint64_t capture_type) {
    switch (capture_type) {
    case 10:
        return SL_LITERAL("OLD_AND_NEW_VALUES");
    case 20:
        return SL_LITERAL("NEW_VALUES");
    case 30:
        return SL_LITERAL("NEW_ROW");
    case 40:
        return SL_LITERAL("NEW_ROW_AND_OLD_VALUES");
    default:
        return SL_LITERAL("VALUE_CAPTURE_TYPE_UNSPECIFIED");
    }
}

/* Puts a ModValue in its column's place, which must be empty. */
static inline bool read_cell(sl_bytes message, sl_value *cells, size_t width) {
    uint64_t column = 0;
    sl_value value = {.kind = SL_VALUE_INVALID};
    sl_wire wire = sl_wire_scan(message);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        if (field.tag == VARINT(CELL_COLUMN))
            column = field.varint;
        else if (field.tag == BYTES(CELL_VALUE))
            value = sl_value_read(field.bytes);
    }
    if (wire.failed || column >= width || cells[column].kind != SL_VALUE_INVALID)
        return false;
    cells[column] = value;
    return value.kind != SL_VALUE_INVALID;
}

/* Adds nothing if there are no cells. Sets only the size of *object. */
static bool add_object(sl_buffer *out, const sl_column_list *list, const sl_value *cells,
                       sl_bytes *object) {
    size_t start = out->size;
    SL_FOR_EACH (member, &list->members) {
        if (cells[member->column].kind == SL_VALUE_INVALID)
            continue;
        sl_buffer_add_char(out, out->size == start ? '{' : ',');
        sl_buffer_add(out, member->prefix);
        if (!sl_value_add_json(out, cells[member->column]))
            return false;
    }
    if (out->size > start)
        sl_buffer_add_char(out, '}');
    object->size = out->size - start;
    return true;
}

static bool read_mod(sl_decoder *decoder, const sl_column_list *list, sl_bytes message) {
    size_t width = list->columns.count;
    while (decoder->cells.count < 3 * width)
        *SL_PUSH(&decoder->cells) = (sl_value){0};
    sl_value *keys = decoder->cells.items, *old_cells = keys + width,
             *new_cells = old_cells + width;
    memset(keys, 0, 3 * width * sizeof *keys);

    sl_wire wire = sl_wire_scan(message);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        sl_value *cells = field.tag == BYTES(MOD_NEW_VALUES)   ? new_cells
                          : field.tag == BYTES(MOD_OLD_VALUES) ? old_cells
                          : field.tag == BYTES(MOD_KEYS)       ? keys
                                                               : NULL;
        if (cells != NULL && !read_cell(field.bytes, cells, width))
            return false;
    }
    sl_mod *mod = SL_PUSH(&decoder->mods);
    *mod = (sl_mod){0};
    return !wire.failed && add_object(&decoder->objects, list, keys, &mod->key) &&
           add_object(&decoder->objects, list, old_cells, &mod->old_values) &&
           add_object(&decoder->objects, list, new_cells, &mod->new_values);
}

static inline void place(sl_bytes *object, const char **text) {
    object->data = *text;
    *text += object->size;
}

static bool read_mods(sl_decoder *decoder, const sl_column_list *list, sl_bytes fields) {
    decoder->mods.count = 0;
    sl_buffer_reset(&decoder->objects, SL_DECODER_KEPT_BYTES);
    sl_wire wire = sl_wire_scan(fields);
    for (sl_bytes message; sl_wire_next_bytes(&wire, DATA_MODS, &message);)
        if (!read_mod(decoder, list, message) || decoder->objects.size > SL_RESULT_MAX_ROW_BYTES)
            return false;

    /* Only now has the buffer stopped moving. */
    const char *text = sl_buffer_bytes(&decoder->objects).data;
    SL_FOR_EACH (mod, &decoder->mods) {
        place(&mod->key, &text);
        place(&mod->old_values, &text);
        place(&mod->new_values, &text);
    }
    return true;
}

/* The name of the first field that is missing or not valid, or NULL. */
static const char *complete(sl_decoder *decoder, draft *found) {
    sl_change_record *record = &found->record;
    record->capture_type = capture_name(found->capture_type);
    if (!read_time(found->time, &record->commit_time))
        return "commit_timestamp";
    if (!sl_decoder_is_label(record->sequence))
        return "record_sequence";
    if (!sl_decoder_is_label(record->transaction_id))
        return "server_transaction_id";
    if (!sl_decoder_is_label(record->table))
        return "table";
    if (record->transaction_tag.size > 0 && !sl_decoder_is_label(record->transaction_tag))
        return "transaction_tag";
    if (!read_operation(found->mod_type, &record->operation))
        return "mod_type";
    if (!sl_column_cache_get(&decoder->columns, found->columns, sl_proto_columns_parse, NULL,
                             &record->columns))
        return "column_metadata";
    return read_mods(decoder, decoder->columns.latest, found->mods) ? NULL : "mods";
}

static sl_status decode_data(sl_decoder *decoder, sl_bytes message, sl_error *err) {
    draft found = {.record.transaction_tag = SL_LITERAL("")};
    const char *bad =
        read_draft(message, &found) ? complete(decoder, &found) : "data_change_record";
    SL_AUTO(sl_shared_buffer_release)
    sl_shared_buffer *objects = sl_shared_buffer_take_if_large(&decoder->objects);
    found.record.storage = objects;
    return sl_decoder_hand_over(decoder, &found.record, bad, err);
}

/* Other records --------------------------------------------------------------------------------*/

/* A start record's tokens are strings, and an event record's are each in a message. */
static bool read_tokens(sl_bytes record, uint64_t number, sl_string_list *tokens) {
    sl_wire wire = sl_wire_scan(record);
    for (sl_bytes field; sl_wire_next_bytes(&wire, number, &field);) {
        sl_bytes token = number == START_TOKENS ? field : sl_wire_find(field, MOVE_TOKEN);
        /* A partition with no parents may begin with a move-in from nowhere. */
        if (number == EVENT_MOVE_INS && (field.size == 0 || (token.size == 0 && field.size == 2)))
            continue;
        if (!sl_decoder_is_token(token) || tokens->count == SL_MAX_CHILDREN)
            return false;
        sl_string_list_add(tokens, token);
    }
    return !wire.failed;
}

static sl_status decode_start(sl_decoder *decoder, sl_time time, sl_bytes record, sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list tokens = {0};
    if (!read_tokens(record, START_TOKENS, &tokens))
        return sl_decoder_bad_field("partition_tokens", err);
    return decoder->handler->start(decoder->context, time, &tokens, err);
}

static sl_status decode_event(sl_decoder *decoder, sl_time time, sl_bytes record, sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list sources = {0};
    SL_AUTO(sl_string_list_free) sl_string_list destinations = {0};
    if (!read_tokens(record, EVENT_MOVE_INS, &sources))
        return sl_decoder_bad_field("move_in_events", err);
    if (!read_tokens(record, EVENT_MOVE_OUTS, &destinations))
        return sl_decoder_bad_field("move_out_events", err);
    return decoder->handler->event(decoder->context, time, &sources, &destinations, err);
}

static sl_status decode_kind(sl_decoder *decoder, uint64_t kind, sl_bytes record, sl_error *err) {
    if (SL_LIKELY(kind == KIND_DATA))
        return decode_data(decoder, record, err);
    sl_time time;
    if (!read_time(sl_wire_find(record, RECORD_TIME), &time))
        return sl_decoder_bad_field("a record's timestamp", err);
    switch (kind) {
    case KIND_START:
        return decode_start(decoder, time, record, err);
    case KIND_EVENT:
        return decode_event(decoder, time, record, err);
    case KIND_END:
        return decoder->handler->end(decoder->context, time, err);
    default:
        decoder->handler->heartbeat(decoder->context, time);
        return SL_OK;
    }
}

sl_status sl_proto_decode(sl_decoder *decoder, sl_value change_record, sl_error *err) {
    sl_buffer *message = &decoder->message;
    message->size = 0;
    if (change_record.kind != SL_VALUE_STRING || !sl_base64_decode(message, change_record.bytes))
        return sl_fail(err, SL_FATAL, "ChangeRecord is not in base64");

    sl_wire_field known = {0};
    sl_wire wire = sl_wire_scan(sl_buffer_bytes(message));
    for (sl_wire_field field; sl_wire_next(&wire, &field);)
        if ((field.tag & 7) == SL_WIRE_BYTES && field.tag >= BYTES(KIND_DATA) &&
            field.tag <= BYTES(KIND_EVENT))
            known = field;
    if (wire.failed || known.tag == 0)
        return sl_fail(err, SL_FATAL, "ChangeRecord is damaged, or of no kind that is known");
    sl_status status = decode_kind(decoder, known.tag >> 3, known.bytes, err);
    sl_buffer_reset(message, SL_DECODER_KEPT_BYTES);
    return status;
}
