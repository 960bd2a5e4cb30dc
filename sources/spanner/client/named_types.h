/* The types that INFORMATION_SCHEMA gives by a bare name, which may be that of a PROTO or an ENUM.
 * The emulator spells them so. Thread: the client's. */
#pragma once

#include "model/table.h"
#include "spanner/client/client.h"

/* Replaces such types with those in the metadata of a read of no rows at `time`. A table that may
 * not be read keeps them. Makes no call for a table that has none. */
SL_MUST_USE sl_status sl_named_types_resolve(sl_spanner *client, sl_table_info *table, sl_time time,
                                             sl_error *err);
