#include "encode/cells.h"

#include <endian.h>

#include "avro/reader.h"
#include "base/json/writer.h"
#include "base/text/base64.h"
#include "base/text/timestamp.h"

/* The years 0 to 9999, which are what the encoder accepts and what can be spelled. */
enum { SECONDS_PER_DAY = 86400, FIRST_DAY = -719528, LAST_DAY = 2932896 };

/* Reading ---------------------------------------------------------------------------------------*/

SL_INLINE bool take_flag(sl_bytes *in, char set, bool *flag) {
    sl_bytes byte;
    if (!sl_bytes_take(in, 1, &byte))
        return false;
    *flag = *byte.data == set;
    return *flag || *byte.data == 0;
}

/* The branch of union { null, T }. */
SL_INLINE bool take_presence(sl_bytes *in, bool *is_present) {
    return take_flag(in, (char)sl_zigzag(1), is_present);
}

static bool take_real(sl_bytes *in, bool is_single, double *real) {
    sl_bytes bytes;
    union {
        uint64_t bits;
        double number;
    } wide = {0};
    if (!sl_bytes_take(in, is_single ? sizeof(float) : sizeof(double), &bytes))
        return false;
    memcpy(&wide.bits, bytes.data, bytes.size);
    wide.bits = le64toh(wide.bits);
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)wide.bits};
    *real = is_single ? (double)narrow.number : wide.number;
    return true;
}

static bool take_timestamp(sl_bytes *in, sl_cell *cell) {
    int64_t nanos;
    if (!sl_avro_try_long(in, &cell->integer) || !sl_avro_try_long(in, &nanos))
        return false;
    cell->nanos = (int32_t)nanos;
    return nanos >= 0 && nanos < SL_SECOND &&
           cell->integer >= (int64_t)FIRST_DAY * SECONDS_PER_DAY &&
           cell->integer < (int64_t)(LAST_DAY + 1) * SECONDS_PER_DAY;
}

SL_INLINE bool take_scalar(sl_bytes *in, sl_type_code type, sl_cell *cell) {
    switch (type) {
    case SL_TYPE_BOOL:
        return take_flag(in, 1, &cell->boolean);
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return sl_avro_try_long(in, &cell->integer);
    case SL_TYPE_DATE:
        return sl_avro_try_long(in, &cell->integer) && cell->integer >= FIRST_DAY &&
               cell->integer <= LAST_DAY;
    case SL_TYPE_TIMESTAMP:
        return take_timestamp(in, cell);
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return take_real(in, type == SL_TYPE_FLOAT32, &cell->real);
    default:
        return sl_avro_try_bytes(in, &cell->bytes);
    }
}

bool sl_cells_next_element(const sl_column_schema *column, sl_bytes *rest, sl_cell *element) {
    bool is_present;
    if (!take_presence(rest, &is_present))
        return false;
    *element = (sl_cell){.state = is_present ? SL_CELL_VALUE : SL_CELL_NULL};
    return !is_present || take_scalar(rest, column->type, element);
}

/* An array is one block of elements, unless it is empty, and then the empty block that ends it. */
static bool take_array(sl_bytes *in, const sl_column_schema *column, sl_bytes *elements) {
    int64_t count, end = 0;
    if (!sl_avro_try_long(in, &count) || count < 0)
        return false;
    *elements = *in;
    sl_cell element;
    for (int64_t i = 0; i < count; i++)
        if (!sl_cells_next_element(column, in, &element))
            return false;
    elements->size -= in->size;
    return (count == 0 || sl_avro_try_long(in, &end)) && end == 0;
}

SL_INLINE bool take_cell(sl_bytes *in, const sl_column_schema *column, sl_cell *cell) {
    if (SL_UNLIKELY(sl_bytes_start_with(*in, SL_NOT_CAPTURED_DATUM))) {
        *in = sl_bytes_after(*in, SL_NOT_CAPTURED_DATUM.size);
        *cell = (sl_cell){.state = SL_CELL_NOT_CAPTURED};
        return true;
    }
    bool is_present;
    if (!take_presence(in, &is_present))
        return false;
    *cell = (sl_cell){.state = is_present ? SL_CELL_VALUE : SL_CELL_NULL};
    return !is_present || (column->is_array ? take_array(in, column, &cell->bytes)
                                            : take_scalar(in, column->type, cell));
}

/* *row is `cells`, or NULL if the change has no such row. */
static bool take_row(sl_bytes *in, const sl_table_schema *table, sl_cell *cells,
                     const sl_cell **row) {
    bool is_present;
    if (!take_presence(in, &is_present))
        return false;
    *row = is_present ? cells : NULL;
    for (size_t i = 0; is_present && i < table->column_count; i++)
        if (!take_cell(in, table->columns[i], &cells[i]))
            return false;
    return true;
}

bool sl_cells_read(const sl_table_schema *table, sl_bytes value, sl_cells *room,
                   sl_typed_rows *rows) {
    /* One to spare, so that a row of no columns has an address. */
    while (room->count <= 2 * table->column_count)
        *SL_PUSH(room) = (sl_cell){0};
    return take_flag(&value, 1, &rows->is_snapshot) &&
           take_row(&value, table, room->items, &rows->before) &&
           take_row(&value, table, room->items + table->column_count, &rows->after) &&
           value.size == 0;
}

/* Text ------------------------------------------------------------------------------------------*/

static bool is_text(sl_type_code type) {
    return type == SL_TYPE_STRING || type == SL_TYPE_JSON || type == SL_TYPE_UUID ||
           type == SL_TYPE_NUMERIC || type == SL_TYPE_PG_NUMERIC || type == SL_TYPE_STRUCT ||
           type == SL_TYPE_UNKNOWN;
}

static void add_time(sl_buffer *out, sl_type_code type, const sl_cell *cell) {
    bool is_date = type == SL_TYPE_DATE;
    sl_time_text time = sl_timestamp_format(
        (sl_timestamp){cell->integer * (is_date ? SECONDS_PER_DAY : 1), cell->nanos}, 9);
    sl_json_add_string(out, (sl_bytes){time.text, is_date ? strlen("0000-00-00") : time.size});
}

static void add_scalar_json(sl_buffer *out, sl_type_code type, const sl_cell *cell) {
    if (cell->state != SL_CELL_VALUE) {
        sl_buffer_add(out, SL_LITERAL("null"));
        return;
    }
    switch (type) {
    case SL_TYPE_BOOL:
        sl_json_add_bool(out, cell->boolean);
        break;
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        sl_buffer_add_int(out, cell->integer);
        break;
    case SL_TYPE_FLOAT32:
        sl_json_add_float(out, (float)cell->real);
        break;
    case SL_TYPE_FLOAT64:
        sl_json_add_double(out, cell->real);
        break;
    case SL_TYPE_DATE:
    case SL_TYPE_TIMESTAMP:
        add_time(out, type, cell);
        break;
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        sl_buffer_add_char(out, '"');
        sl_base64_encode(out, cell->bytes);
        sl_buffer_add_char(out, '"');
        break;
    case SL_TYPE_STRUCT:
        sl_buffer_add(out, cell->bytes);
        break;
    default:
        sl_json_add_string(out, cell->bytes);
    }
}

static void add_array_json(sl_buffer *out, const sl_column_schema *column, sl_bytes elements) {
    sl_buffer_add_char(out, '[');
    for (sl_cell element; sl_cells_next_element(column, &elements, &element);) {
        add_scalar_json(out, column->type, &element);
        if (elements.size > 0)
            sl_buffer_add_char(out, ',');
    }
    sl_buffer_add_char(out, ']');
}

sl_bytes sl_cell_text(const sl_column_schema *column, const sl_cell *cell, sl_buffer *room) {
    enum { KEPT_BYTES = 1 << 20 };
    if (cell->state != SL_CELL_VALUE)
        return (sl_bytes){0};
    if (!column->is_array && is_text(column->type))
        return cell->bytes;
    sl_buffer_reset(room, KEPT_BYTES);
    if (column->is_array)
        add_array_json(room, column, cell->bytes);
    else
        add_scalar_json(room, column->type, cell);
    /* A scalar's JSON has no escapes here, so without its quotes it is the plain text. */
    sl_bytes json = sl_buffer_bytes(room);
    return *json.data == '"' ? (sl_bytes){json.data + 1, json.size - 2} : json;
}
