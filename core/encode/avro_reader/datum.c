#include "encode/avro_reader/datum.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "avro/reader.h"
#include "base/json/writer.h"
#include "encode/avro_reader/logical_types.h"

enum {
    MAX_EMPTY_VALUES = 1 << 20,
    MAX_HELD_BYTES = 4 << 20, /* Of a line. */
    PIECE_BYTES = 3 << 16,    /* Of a long value. Base64 takes three bytes at a time. */

    FREE_STEPS = 1 << 21,
    STEPS_PER_STORED_BYTE = 4096,
    STEPS_PER_PLAIN_BYTE = 32,
    LABEL_BYTES_PER_STEP = 16,
    STEPS_PER_TIME = 8,
    STEPS_PER_FLOAT_DIGIT = 3,
};

/* A line too long to hold is decoded twice: once to check it, and once to print it in pieces. */
typedef enum line_state { HELD, CHECKED, STREAMED } line_state;

typedef struct decoder {
    sl_avro_printer *printer;
    sl_bytes *in;
    sl_buffer *line;
    line_state *state;
    sl_error *err;
} decoder;

static sl_status add_value(const decoder *d, const sl_avro_type *type, int depth);

/* Bounds ---------------------------------------------------------------------------------------*/

static sl_status require_steps(const sl_avro_printer *printer, uint64_t steps, sl_error *err) {
    if (steps > FREE_STEPS + printer->steps_earned - printer->steps_taken)
        return sl_fail(err, SL_FATAL,
                       "it expands to more values than the limit for a file of this size. If you "
                       "trust the file, read it with an Avro library");
    return SL_OK;
}

static sl_status take_steps(const decoder *d, uint64_t steps) {
    SL_TRY(require_steps(d->printer, steps, d->err));
    d->printer->steps_taken += steps;
    return SL_OK;
}

/* Whether `in` could hold so many values. As some take no bytes, a million more are allowed. */
static sl_status check_count(const sl_avro_printer *printer, int64_t count, sl_bytes in,
                             sl_error *err) {
    if ((uint64_t)count > in.size + MAX_EMPTY_VALUES)
        return sl_fail(err, SL_FATAL, "a count of %" PRId64 " is impossible in %zu bytes", count,
                       in.size);
    return require_steps(printer, (uint64_t)count, err);
}

static sl_status write_line(sl_avro_printer *printer, sl_error *err) {
    sl_buffer *line = &printer->line;
    printer->output_failed = fwrite(line->data, 1, line->size, printer->out) != line->size;
    line->size = 0;
    return printer->output_failed ? sl_fail_errno(err, errno, "write the output") : SL_OK;
}

static sl_status keep_line_short(const decoder *d) {
    if (d->line->size <= MAX_HELD_BYTES)
        return SL_OK;
    if (*d->state == STREAMED)
        return write_line(d->printer, d->err);
    *d->state = CHECKED;
    d->line->size = 0;
    return SL_OK;
}

static sl_status take_count(const decoder *d, int64_t *count) {
    SL_TRY(sl_avro_take_count(d->in, count, d->err));
    return check_count(d->printer, *count, *d->in, d->err);
}

/* Scalars --------------------------------------------------------------------------------------*/

/* Ends before a byte that starts a UTF-8 character, if there is one near. */
static size_t text_piece_size(sl_bytes text) {
    for (size_t size = PIECE_BYTES; size > PIECE_BYTES - 4; size--)
        if (((uint8_t)text.data[size] & 0xC0) != 0x80)
            return size;
    return PIECE_BYTES;
}

/* Adds a string or base64, piece by piece, with only the first and the last of their quotes. */
static sl_status add_quoted(const decoder *d, sl_bytes bytes, bool is_text) {
    for (bool is_first = true; *d->state != CHECKED; is_first = false) {
        sl_bytes piece = bytes;
        if (bytes.size > PIECE_BYTES)
            piece.size = is_text ? text_piece_size(bytes) : PIECE_BYTES;
        size_t start = d->line->size;
        (is_text ? sl_json_add_string : sl_spell_base64)(d->line, piece);
        if (!is_first)
            memmove(d->line->data + start, d->line->data + start + 1, --d->line->size - start);
        bytes = sl_bytes_after(bytes, piece.size);
        if (bytes.size == 0)
            break;
        d->line->size--;
        SL_TRY(keep_line_short(d));
    }
    return SL_OK;
}

static sl_status add_label(const decoder *d, const sl_avro_member *member) {
    SL_TRY(take_steps(d, member->label.size / LABEL_BYTES_PER_STEP));
    sl_buffer_add(d->line, sl_buffer_bytes(&member->label));
    return SL_OK;
}

static sl_status add_boolean(const decoder *d) {
    bool value = false;
    SL_TRY(sl_avro_take_boolean(d->in, &value, d->err));
    sl_json_add_bool(d->line, value);
    return SL_OK;
}

static sl_status add_integer(const decoder *d, const sl_avro_type *type) {
    int64_t value = 0;
    SL_TRY(type->kind == SL_AVRO_INT ? sl_avro_take_int(d->in, &value, d->err)
                                     : sl_avro_take_long(d->in, &value, d->err));
    SL_TRY(take_steps(d, type->meaning != SL_AVRO_PLAIN ? STEPS_PER_TIME : 0));
    bool spelled =
        (type->meaning == SL_AVRO_DATE && sl_spell_date(d->line, value)) ||
        (type->meaning == SL_AVRO_TIMESTAMP && sl_spell_timestamp(d->line, value, type->scale));
    if (!spelled)
        sl_buffer_add_int(d->line, value);
    return SL_OK;
}

static sl_status add_float(const decoder *d, bool is_single) {
    union {
        uint32_t narrow_bits;
        float narrow;
        uint64_t wide_bits;
        double wide;
    } number = {.wide_bits = 0};
    sl_bytes bytes = SL_LITERAL("");
    SL_TRY(sl_avro_take_fixed(d->in, is_single ? sizeof number.narrow : sizeof number.wide, &bytes,
                              d->err));
    memcpy(&number, bytes.data, bytes.size);
    size_t start = d->line->size;
    if (is_single) {
        number.narrow_bits = le32toh(number.narrow_bits);
        sl_json_add_float(d->line, number.narrow);
    } else {
        number.wide_bits = le64toh(number.wide_bits);
        sl_json_add_double(d->line, number.wide);
    }
    return take_steps(d, (d->line->size - start) * STEPS_PER_FLOAT_DIGIT);
}

static sl_status add_binary(const decoder *d, const sl_avro_type *type) {
    sl_bytes bytes = SL_LITERAL("");
    SL_TRY(type->kind == SL_AVRO_FIXED ? sl_avro_take_fixed(d->in, type->size, &bytes, d->err)
                                       : sl_avro_take_bytes(d->in, &bytes, d->err));
    if (type->meaning == SL_AVRO_DECIMAL && bytes.size <= SL_MAX_SPELLED_DECIMAL_BYTES) {
        /* Printing a decimal takes time with the square of its size. */
        SL_TRY(take_steps(d, (bytes.size * bytes.size + (size_t)type->scale) / 4));
        if (sl_spell_decimal(d->line, bytes, (size_t)type->scale))
            return SL_OK;
    }
    return add_quoted(d, bytes, false);
}

static sl_status add_string(const decoder *d) {
    sl_bytes text = SL_LITERAL("");
    SL_TRY(sl_avro_take_bytes(d->in, &text, d->err));
    return add_quoted(d, text, true);
}

/* Compound values ------------------------------------------------------------------------------*/

static sl_status add_record(const decoder *d, const sl_avro_type *type, int depth) {
    sl_buffer_add_char(d->line, '{');
    for (size_t i = 0; i < type->members.count; i++) {
        if (i > 0)
            sl_buffer_add_char(d->line, ',');
        SL_TRY(add_label(d, &type->members.items[i]));
        sl_buffer_add_char(d->line, ':');
        SL_TRY(add_value(d, type->members.items[i].type, depth + 1));
    }
    sl_buffer_add_char(d->line, '}');
    return SL_OK;
}

static sl_status add_collection(const decoder *d, const sl_avro_type *type, int depth) {
    bool is_map = type->kind == SL_AVRO_MAP;
    sl_buffer_add_char(d->line, is_map ? '{' : '[');
    int64_t left = 0;
    SL_TRY(take_count(d, &left));
    while (left > 0) {
        if (is_map) {
            SL_TRY(add_string(d));
            sl_buffer_add_char(d->line, ':');
        }
        SL_TRY(add_value(d, type->members.items[0].type, depth + 1));
        if (--left == 0)
            SL_TRY(take_count(d, &left));
        if (left > 0)
            sl_buffer_add_char(d->line, ',');
    }
    sl_buffer_add_char(d->line, is_map ? '}' : ']');
    return SL_OK;
}

/* An enum's symbol, or the value in a union's branch. */
static sl_status add_choice(const decoder *d, const sl_avro_type *type, int depth) {
    bool is_union = type->kind == SL_AVRO_UNION;
    int64_t index = 0;
    SL_TRY(sl_avro_take_long(d->in, &index, d->err));
    if ((uint64_t)index >= type->members.count)
        return sl_fail(d->err, SL_FATAL, "%s %" PRId64 " is not in the schema",
                       is_union ? "union branch" : "enum symbol", index);
    const sl_avro_member *chosen = &type->members.items[index];
    if (is_union)
        return add_value(d, chosen->type, depth + 1);
    return add_label(d, chosen);
}

static sl_status add_value(const decoder *d, const sl_avro_type *type, int depth) {
    if (depth > SL_AVRO_MAX_DEPTH)
        return sl_fail(d->err, SL_FATAL, "values are nested more than %d deep", SL_AVRO_MAX_DEPTH);
    SL_TRY(take_steps(d, 1));
    SL_TRY(keep_line_short(d));
    switch (type->kind) {
    case SL_AVRO_NULL:
        sl_buffer_add(d->line, SL_LITERAL("null"));
        break;
    case SL_AVRO_BOOLEAN:
        return add_boolean(d);
    case SL_AVRO_INT:
    case SL_AVRO_LONG:
        return add_integer(d, type);
    case SL_AVRO_FLOAT:
    case SL_AVRO_DOUBLE:
        return add_float(d, type->kind == SL_AVRO_FLOAT);
    case SL_AVRO_BYTES:
    case SL_AVRO_FIXED:
        return add_binary(d, type);
    case SL_AVRO_STRING:
        return add_string(d);
    case SL_AVRO_RECORD:
        return add_record(d, type, depth);
    case SL_AVRO_ARRAY:
    case SL_AVRO_MAP:
        return add_collection(d, type, depth);
    case SL_AVRO_ENUM:
    case SL_AVRO_UNION:
        return add_choice(d, type, depth);
    }
    return SL_OK;
}

sl_status sl_avro_add_json(sl_buffer *out, const sl_avro_type *type, sl_bytes datum,
                           sl_error *err) {
    line_state state = HELD;
    SL_TRY(add_value(&(decoder){&(sl_avro_printer){0}, &datum, out, &state, err}, type, 1));
    return state == HELD ? SL_OK : sl_fail(err, SL_FATAL, "a value is too long");
}

/* Lines ----------------------------------------------------------------------------------------*/

static sl_status print_datum(sl_avro_printer *printer, const sl_avro_type *type, sl_bytes *in,
                             sl_error *err) {
    line_state state = HELD;
    const decoder d = {printer, in, &printer->line, &state, err};
    sl_bytes start = *in;
    uint64_t steps_before = printer->steps_taken;
    SL_TRY(add_value(&d, type, 1));
    if (state == CHECKED) {
        state = STREAMED;
        *in = start;
        printer->steps_taken = steps_before;
        printer->line.size = 0;
        SL_TRY(add_value(&d, type, 1));
    }
    sl_buffer_add_char(&printer->line, '\n');
    return write_line(printer, err);
}

sl_status sl_avro_print_block(sl_avro_printer *printer, const sl_avro_type *type, sl_bytes datums,
                              int64_t count, size_t stored_bytes, sl_error *err) {
    printer->steps_earned += SL_MIN((uint64_t)stored_bytes * STEPS_PER_STORED_BYTE,
                                    (uint64_t)datums.size * STEPS_PER_PLAIN_BYTE);
    SL_TRY(check_count(printer, count, datums, err));
    for (int64_t i = 0; i < count; i++)
        if (print_datum(printer, type, &datums, err) != SL_OK)
            return printer->output_failed
                       ? err->status
                       : sl_wrap(err, "record %" PRId64 " of %" PRId64, i + 1, count);
    if (datums.size > 0)
        return sl_fail(err, SL_FATAL, "%zu bytes are left after the last record", datums.size);
    return SL_OK;
}

sl_status sl_avro_print_run(sl_avro_printer *printer, const sl_avro_type *type, sl_bytes datums,
                            sl_error *err) {
    printer->steps_earned += (uint64_t)datums.size * STEPS_PER_PLAIN_BYTE;
    while (datums.size > 0)
        SL_TRY(print_datum(printer, type, &datums, err));
    return SL_OK;
}
