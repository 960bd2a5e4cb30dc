/* All that follows `before` and `after` in Debezium's envelope: whole, or member by member for an
 * unwrapped row. Thread: any. */
#pragma once

#include "encode/debezium/source_info.h"

enum { SL_METADATA_COUNT = 6 };

/* In the envelope's order. */
extern const sl_connect_schema *const sl_metadata_schemas[SL_METADATA_COUNT];

/* Gives what sl_debezium_write_source does. */
size_t sl_metadata_write(sl_value_writer *values, const sl_source_plan *source,
                         const sl_change *change, bool is_stamp);

/* A value that is not a struct: its place in that list, and if a struct is there, within it. */
typedef struct sl_metadata_member {
    size_t outer, inner;
} sl_metadata_member;

/* `path` is such as "op" or "source.table". */
SL_MUST_USE bool sl_metadata_find(sl_bytes path, sl_metadata_member *member);
const sl_connect_schema *sl_metadata_schema(sl_metadata_member member);
/* As ["null", T], whether it is optional or not. */
void sl_metadata_write_member(sl_value_writer *values, const sl_change *change,
                              sl_metadata_member member);

typedef struct sl_metadata_field {
    sl_bytes name;
    sl_metadata_member member;
} sl_metadata_field;

/* Reads "name=path", and borrows from it. */
SL_MUST_USE bool sl_metadata_field_parse(const char *text, sl_metadata_field *field);
