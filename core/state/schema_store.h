/* A directory of the schemas that have been sent, each in a file named after its fingerprint.
 * Files never change, so several workers may share one. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Durable on SL_OK. Creates the directory if need be. */
SL_MUST_USE sl_status sl_schema_store_keep(const char *directory, const sl_schema *schema,
                                           sl_error *err);
/* Adds the text of each schema with this fingerprint, oldest first. There can be several, since a
 * fingerprint leaves out logical types. */
SL_MUST_USE sl_status sl_schema_store_find(const char *directory, uint64_t fingerprint,
                                           sl_string_list *texts, sl_error *err);
