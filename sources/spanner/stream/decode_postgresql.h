/* Decodes the PostgreSQL dialect's JSONB column, whose members may come in any order.
 * Thread: the decoder's. */
#pragma once

#include "spanner/client/value.h"
#include "spanner/stream/decoder.h"

SL_MUST_USE sl_status sl_postgresql_decode(sl_decoder *decoder, sl_value change_record,
                                           sl_error *err);
