/* A column as Debezium's Spanner connector hands it to Kafka Connect. Thread: any. */
#pragma once

#include "encode/debezium/connect_schema.h"
#include "model/column.h"

/* It points into itself, so it must not be moved. */
typedef struct sl_connect_column {
    sl_column_type written_as; /* For encode/value.h. */
    sl_connect_schema schema, item_schema;
} sl_connect_column;

/* The schema gets no `field`. */
void sl_connect_column_init(sl_connect_column *self, const sl_column *column);
