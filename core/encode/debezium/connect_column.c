#include "encode/debezium/connect_column.h"

static sl_connect_schema scalar_schema(sl_type_code code) {
    switch (code) {
    case SL_TYPE_BOOL:
        return (sl_connect_schema){.type = SL_CONNECT_BOOLEAN};
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return (sl_connect_schema){.type = SL_CONNECT_INT64};
    case SL_TYPE_FLOAT32:
        return (sl_connect_schema){.type = SL_CONNECT_FLOAT};
    case SL_TYPE_FLOAT64:
        return (sl_connect_schema){.type = SL_CONNECT_DOUBLE};
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        return (sl_connect_schema){.type = SL_CONNECT_BYTES};
    case SL_TYPE_UUID:
        return (sl_connect_schema){
            .type = SL_CONNECT_STRING, .name = "io.debezium.data.Uuid", .version = 1};
    default:
        return (sl_connect_schema){.type = SL_CONNECT_STRING};
    }
}

/* Debezium passes Spanner's text for these types on as it is. Gives a type for which our value
 * writer does the same. */
static sl_type_code stand_in(sl_type_code code) {
    switch (code) {
    case SL_TYPE_DATE:
    case SL_TYPE_TIMESTAMP:
        return SL_TYPE_STRING;
    case SL_TYPE_NUMERIC:
        return SL_TYPE_PG_NUMERIC;
    case SL_TYPE_STRUCT:
        return SL_TYPE_UNKNOWN;
    default:
        return code;
    }
}

void sl_connect_column_init(sl_connect_column *self, const sl_column *column) {
    self->written_as =
        (sl_column_type){.code = stand_in(column->type.code), .is_array = column->type.is_array};
    self->schema = scalar_schema(column->type.code);
    if (column->type.is_array) {
        self->item_schema = self->schema;
        self->item_schema.is_optional = true;
        self->schema = (sl_connect_schema){.type = SL_CONNECT_ARRAY, .members = &self->item_schema};
    }
    self->schema.is_optional = !column->is_key || !column->is_not_null;
}
