/* The plugin's `read_back`, for `spanline plugin-test`. Thread: any. */
#pragma once

#include "base/error.h"
#include "rules/config.h"

SL_MUST_USE sl_status read_back(bigquery_context context, const sl_setup *setup, sl_visitor *visit,
                                void *state, sl_error *err);
