/* Rows for generated changes, written straight into the reply. No text here needs escaping. */
#include "stream/rows.h"

#include "base/protobuf.h"
#include "stream/rows_proto.h"

typedef struct writer {
    sim_buffer *out;
    const sim_rows *rows;
    const sim_schema *schema;
    bool is_json;
} writer;

/* Opens a string, a list or a struct: with `bracket` in JSON, else as a Value with this member. */
static sim_open_value begin(const writer *write, uint32_t member, char bracket) {
    if (!write->is_json)
        return value_begin(write->out, LIST_VALUES, member);
    if (bracket != '\0')
        buffer_append_char(write->out, bracket);
    return (sim_open_value){0};
}

static void end(const writer *write, sim_open_value value, char bracket) {
    if (!write->is_json)
        value_end(write->out, value);
    else if (bracket != '\0')
        buffer_append_char(write->out, bracket);
}

static void write_text(const writer *write, const char *text) {
    if (!write->is_json) {
        value_write_string(write->out, LIST_VALUES, slice_of(text));
        return;
    }
    buffer_append_char(write->out, '"');
    buffer_append_text(write->out, text);
    buffer_append_char(write->out, '"');
}

static void write_bool(const writer *write, bool value) {
    if (write->is_json)
        buffer_append_text(write->out, value ? "true" : "false");
    else
        value_write_bool(write->out, LIST_VALUES, value);
}

static void write_count(const writer *write, uint32_t count) {
    if (write->is_json)
        buffer_append_decimal(write->out, count);
    else
        value_write_int64(write->out, LIST_VALUES, count);
}

static void write_image(const writer *write, const sim_change *change, sim_image image) {
    sim_open_value text = begin(write, VALUE_STRING, '\0');
    change_append_image(write->out, write->schema, change, image);
    end(write, text, '\0');
}

static void write_identity(const writer *write, sim_record_field field, const sim_change *change) {
    sim_open_value text = begin(write, VALUE_STRING, '"');
    if (field == FIELD_COMMIT_TIMESTAMP)
        timestamp_append(write->out, timestamp_at(change->commit_us), write->rows->time_style);
    else if (field == FIELD_RECORD_SEQUENCE)
        change_append_record_sequence(write->out, write->schema, change);
    else
        change_append_transaction_id(write->out, write->schema, change);
    end(write, text, '"');
}

static void write_column_types(const writer *write, const sim_shape *field,
                               const sim_change *change) {
    sim_buffer *rendered = rows_rendered_types(write->rows, change);
    if (rendered->size == 0) {
        json_t *columns = rows_column_types(write->rows, change);
        rows_write_field(rendered, write->rows, field, columns);
        json_decref(columns);
    }
    buffer_append(write->out, buffer_slice(rendered));
}

static void write_struct(const writer *write, const sim_shape *shape, const sim_change *change);

static void write_mods(const writer *write, const sim_shape *field, const sim_change *changes) {
    sim_open_value list = begin(write, VALUE_LIST, '[');
    for (size_t i = 0; i < changes->mod_count; i++) {
        if (i > 0 && write->is_json)
            buffer_append(write->out, write->schema->comma);
        write_struct(write, field, &changes[i]);
    }
    end(write, list, ']');
}

/* One of the three arrays of a GoogleSQL row, of which only the first holds anything. */
static void write_record_array(const writer *write, const sim_shape *field,
                               const sim_change *change) {
    if (field->id == FIELD_OTHER && write->schema->options->null_arrays == QUIRK_ON) {
        value_write_null(write->out, LIST_VALUES);
        return;
    }
    sim_open_value list = value_begin(write->out, LIST_VALUES, VALUE_LIST);
    if (field->id == FIELD_DATA_CHANGE_RECORD)
        write_struct(write, field, change);
    value_end(write->out, list);
}

static void write_field(const writer *write, const sim_shape *field, const sim_change *change) {
    sim_record_field id = (sim_record_field)field->id;
    switch (id) {
    case FIELD_OTHER:
    case FIELD_DATA_CHANGE_RECORD:
        write_record_array(write, field, change);
        break;
    case FIELD_COMMIT_TIMESTAMP:
    case FIELD_RECORD_SEQUENCE:
    case FIELD_TRANSACTION_ID:
        write_identity(write, id, change);
        break;
    case FIELD_IS_LAST_RECORD:
        write_bool(write, change->is_last_in_partition);
        break;
    case FIELD_TABLE_NAME:
        write_text(write, table_name_in(write->schema, change->epoch, change->table));
        break;
    case FIELD_COLUMN_TYPES:
        write_column_types(write, field, change);
        break;
    case FIELD_MODS:
        write_mods(write, field, change);
        break;
    case FIELD_KEYS:
        write_image(write, change, IMAGE_KEYS);
        break;
    case FIELD_NEW_VALUES:
        write_image(write, change, IMAGE_NEW_VALUES);
        break;
    case FIELD_OLD_VALUES:
        write_image(write, change, IMAGE_OLD_VALUES);
        break;
    case FIELD_MOD_TYPE:
        write_text(write, change_mod_type(change));
        break;
    case FIELD_CAPTURE_TYPE:
        write_text(write, change_capture_type(write->schema, change));
        break;
    case FIELD_RECORD_COUNT:
        write_count(write, change->records_in_transaction);
        break;
    case FIELD_PARTITION_COUNT:
        write_count(write, change->partitions_in_transaction);
        break;
    case FIELD_TAG:
        write_text(write, change_tag(change));
        break;
    case FIELD_IS_SYSTEM:
        write_bool(write, change_is_system(change));
        break;
    }
}

static void write_member_name(const writer *write, const char *name) {
    write_text(write, name);
    buffer_append(write->out, write->schema->colon);
}

static void write_struct(const writer *write, const sim_shape *shape, const sim_change *change) {
    sim_open_value list = begin(write, VALUE_LIST, '{');
    for (size_t i = 0; i < shape->field_count; i++) {
        if (write->is_json && i > 0)
            buffer_append(write->out, write->schema->comma);
        if (write->is_json)
            write_member_name(write, shape->fields[i].name);
        write_field(write, &shape->fields[i], change);
    }
    end(write, list, '}');
}

void rows_write_data(sim_buffer *out, const sim_rows *rows, const sim_change *changes) {
    if (is_mutable(rows->schema->options)) {
        proto_rows_write_data(out, rows, changes);
        return;
    }
    const writer write = {.out = out,
                          .rows = rows,
                          .schema = rows->schema,
                          .is_json = is_postgresql(rows->schema->options)};
    sim_open_value row = value_begin(out, RESULT_VALUES, write.is_json ? VALUE_STRING : VALUE_LIST);
    if (write.is_json) {
        const sim_shape *data = rows->record.fields;
        while (data->id != FIELD_DATA_CHANGE_RECORD)
            data++;
        buffer_append_char(out, '{');
        write_member_name(&write, data->name);
        write_struct(&write, data, changes);
        buffer_append_char(out, '}');
    } else {
        write_struct(&write, &rows->record, changes);
    }
    value_end(out, row);
}
