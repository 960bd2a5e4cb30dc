/* The Parquet schema for an Avro schema. Thread: any.
 *
 * A record is a group, an array a list, a map a map, and ["null", T] an optional T. A record with
 * no fields must be optional, and gets a placeholder named _empty. The leaves are boolean, int,
 * long, float, double, bytes, string, date, timestamp-micros, and decimal as bytes with up to 38
 * digits. Anything else is refused. So each datum, and each item of an array, takes at least one
 * byte. */
#pragma once

#include "base/error.h"
#include "parquet/schema.h"

/* Fills a zeroed schema. Owns: the caller frees it, also after a failure. */
SL_MUST_USE sl_status sl_parquet_schema_from_avro(sl_bytes json, sl_parquet_schema *schema,
                                                  sl_error *err);
