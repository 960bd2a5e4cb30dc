#include "encode/formats/outbox_column.h"

#include "base/text/base64.h"

const char *const sl_event_converter_names[] = {"string", "bytes", "json", "json-without-schemas",
                                                NULL};

sl_outbox_column *sl_outbox_column_new(sl_columns columns, size_t place,
                                       sl_event_converter converter) {
    sl_outbox_column *self = sl_alloc(sizeof *self);
    *self =
        (sl_outbox_column){.column = &columns.items[place], .place = place, .converter = converter};
    sl_connect_column_init(&self->connect, self->column);
    if (converter == SL_EVENT_JSON) {
        sl_buffer_add(&self->json_start, SL_LITERAL("{\"schema\":"));
        sl_connect_add_json(&self->json_start, &self->connect.schema);
        sl_buffer_add(&self->json_start, SL_LITERAL(",\"payload\":"));
    }
    return self;
}

void sl_outbox_column_free(sl_outbox_column *self) {
    if (self != NULL)
        sl_buffer_free(&self->json_start);
    free(self);
}

const char *sl_outbox_column_misfit(const sl_outbox_column *self) {
    sl_connect_type type = self->connect.schema.type;
    if (self->converter == SL_EVENT_BYTES && type != SL_CONNECT_BYTES)
        return "is not BYTES, which is all that the converter \"bytes\" takes. Choose \"string\" "
               "or "
               "JSON; in Debezium's config, put the delegate in the place of BinaryDataConverter";
    if (self->converter == SL_EVENT_STRING && type == SL_CONNECT_BYTES)
        return "is BYTES, of which StringConverter sends only a Java address. Choose the converter "
               "\"bytes\", which is ByteArrayConverter";
    if (self->converter == SL_EVENT_STRING && type == SL_CONNECT_ARRAY)
        return "is an ARRAY, which the converter \"string\" does not take. Choose JSON";
    if (self->converter == SL_EVENT_HEADER && type == SL_CONNECT_ARRAY)
        return "is an ARRAY, which cannot be a header beside a converter. Name another";
    return NULL;
}

static void add_json(const sl_outbox_column *self, sl_datum *datum, const sl_json_cell *cell) {
    datum->values.writer.spells_like_java = self->converter != SL_EVENT_AS_IT_IS;
    if (SL_UNLIKELY(!sl_value_write(&datum->values, &self->connect.written_as, cell)))
        datum->mismatch = self->column;
    datum->values.writer.spells_like_java = false;
}

/* Valid until the datum's scratch is used again. */
static sl_bytes text_of(const sl_outbox_column *self, sl_datum *datum, const sl_json_cell *cell) {
    sl_bytes text;
    datum->values.scratch.size = 0;
    if (SL_UNLIKELY(!sl_json_content(cell, &datum->values.scratch, &text)))
        datum->mismatch = self->column;
    return text;
}

/* A number, a boolean or an array is its JSON, so that one value has the same bytes from every
 * source. JSON quotes a float that is not finite, and that is undone. */
static void add_unquoted_json(const sl_outbox_column *self, sl_datum *datum,
                              const sl_json_cell *cell) {
    sl_buffer *out = datum->values.writer.out;
    size_t start = out->size;
    add_json(self, datum, cell);
    if (out->size > start + 1 && out->data[start] == '"') {
        out->size -= 2;
        memmove(out->data + start, out->data + start + 1, out->size - start);
    }
}

static void add_plain(const sl_outbox_column *self, sl_datum *datum, const sl_json_cell *cell) {
    sl_buffer *out = datum->values.writer.out;
    sl_connect_type type = self->connect.schema.type;
    if (type != SL_CONNECT_STRING && type != SL_CONNECT_BYTES)
        add_unquoted_json(self, datum, cell);
    else if (type == SL_CONNECT_STRING || self->converter == SL_EVENT_HEADER)
        sl_buffer_add(out, text_of(self, datum, cell));
    else if (cell->kind != SL_JSON_STRING || !sl_base64_decode(out, text_of(self, datum, cell)))
        datum->mismatch = self->column;
}

bool sl_outbox_column_add(const sl_outbox_column *self, sl_datum *datum, const sl_json_cell *row) {
    const sl_json_cell *cell = &row[self->place];
    sl_buffer *out = datum->values.writer.out;
    if (self->converter == SL_EVENT_JSON) {
        sl_buffer_add(out, sl_buffer_bytes(&self->json_start));
        add_json(self, datum, cell);
        sl_buffer_add_char(out, '}');
    } else if (self->converter == SL_EVENT_JSON_WITHOUT_SCHEMAS) {
        add_json(self, datum, cell);
    } else if (cell->kind != SL_JSON_NULL) {
        add_plain(self, datum, cell);
    } else {
        return false;
    }
    return true;
}

static bool has_text(const sl_outbox_column *self, const sl_json_cell *row) {
    return self->connect.schema.type == SL_CONNECT_STRING && row[self->place].kind != SL_JSON_NULL;
}

void sl_outbox_column_add_expanded(const sl_outbox_column *self, sl_datum *datum,
                                   const sl_json_cell *row, uint32_t keeps) {
    sl_expansion how = {keeps, self->converter == SL_EVENT_JSON ? self->column->name.data : NULL};
    sl_expansion_outcome outcome =
        has_text(self, row)
            ? sl_json_expand(datum->values.writer.out, text_of(self, datum, &row[self->place]), how)
            : SL_LEFT_AS_TEXT;
    if (outcome == SL_LEFT_AS_TEXT)
        sl_outbox_column_add(self, datum, row);
    else if (outcome == SL_NOT_EXPANDABLE)
        datum->refusal =
            "the payload is too deep or too large for outbox.expand_json, or has a number or a "
            "character that is out of its range. To send its text as it is, use the "
            "value_converter \"string\", which is StringConverter, and do not expand it";
}

bool sl_outbox_column_is_blank(const sl_outbox_column *self, sl_datum *datum,
                               const sl_json_cell *row) {
    if (!has_text(self, row))
        return row[self->place].kind == SL_JSON_NULL;
    sl_bytes text = text_of(self, datum, &row[self->place]);
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)text.data[i] > ' ')
            return false;
    return true;
}
