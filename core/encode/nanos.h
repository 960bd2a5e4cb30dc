/* The last three digits of a row's TIMESTAMPs, for which Avro's timestamp-micros has no room. They
 * go in a map from each value's path, such as At, Times[2] or Visit.At, to a number from 1 to 999.
 * Thread: the table plan's. */
#pragma once

#include "encode/table_plan.h"

/* The map's field in a record's schema, after a comma. */
#define SL_NANOS_FIELD(name)                                                                       \
    ",{\"name\":\"" name "\",\"type\":{\"type\":\"map\",\"values\":\"long\"},\"default\":{}}"

/* Writes the map of a row that has been written. It reads the row's TIMESTAMPs a second time, so
 * pass NULL for a row that did not set met_nanos. */
void sl_nanos_write(sl_value_writer *values, const sl_table_plan *plan, const sl_cell *row);
