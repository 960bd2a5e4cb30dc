/* Decodes the rows of a stream with mutable key ranges. In either dialect, each is one
 * google.spanner.v1.ChangeStreamRecord in base64. Its values are spelt as JSON, so that the handler
 * gets what an immutable stream would give. Thread: the decoder's. */
#pragma once

#include "spanner/stream/decoder.h"

SL_MUST_USE sl_status sl_proto_decode(sl_decoder *decoder, sl_value change_record, sl_error *err);
