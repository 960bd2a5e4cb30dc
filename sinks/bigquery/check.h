/* What can be found out about a sink's tables without changing them. Thread: one user at a time. */
#pragma once

#include "table.h"

/* Reads the dataset and each table of the set's setup, and fails if one cannot take its rows. */
SL_MUST_USE sl_status check_tables(table_set *tables, sl_error *err);
/* The plugin's `check`: the above, the permissions, and the way to the Storage Write API. */
SL_MUST_USE sl_status check_sink(bigquery_context context, const sl_setup *setup, sl_error *err);
