/* How one column of an outbox row becomes bytes of its event: as they are, or as one of Kafka
 * Connect's converters writes them for Debezium. Thread: one user per datum. */
#pragma once

#include "encode/debezium/connect_column.h"
#include "encode/debezium/json_expansion.h"
#include "encode/format.h"

typedef enum sl_event_converter {
    SL_EVENT_AS_IT_IS = -1,
    SL_EVENT_STRING,
    SL_EVENT_BYTES,
    SL_EVENT_JSON,
    SL_EVENT_JSON_WITHOUT_SCHEMAS,
    SL_EVENT_HEADER, /* SimpleHeaderConverter. No setting names it. */
} sl_event_converter;

/* Indexed by sl_event_converter. Ends with NULL, in the place of SL_EVENT_HEADER. */
extern const char *const sl_event_converter_names[];

typedef struct sl_outbox_column {
    const sl_column *column;
    size_t place; /* Among the table plan's columns. */
    sl_event_converter converter;
    sl_connect_column connect;
    sl_buffer json_start; /* With SL_EVENT_JSON: all that comes before the value. */
} sl_outbox_column;

/* Borrows the column. Owns: the caller. */
sl_outbox_column *sl_outbox_column_new(sl_columns columns, size_t place,
                                       sl_event_converter converter);
/* Accepts NULL. */
void sl_outbox_column_free(sl_outbox_column *self);

/* Why its converter cannot write it, and what to do; or NULL. It follows the column's name. */
const char *sl_outbox_column_misfit(const sl_outbox_column *self);

/* Adds to the datum's output. False, with nothing added, for a NULL that stays one. */
bool sl_outbox_column_add(const sl_outbox_column *self, sl_datum *datum, const sl_json_cell *row);
/* For a JSON converter: the same, but text that holds a JSON document is expanded. */
void sl_outbox_column_add_expanded(const sl_outbox_column *self, sl_datum *datum,
                                   const sl_json_cell *row, uint32_t keeps);
/* Whether it is NULL, or text with nothing but spaces and control characters. */
bool sl_outbox_column_is_blank(const sl_outbox_column *self, sl_datum *datum,
                               const sl_json_cell *row);
