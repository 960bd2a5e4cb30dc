/* Has the running worker send a sink's differing rows again, through the backfill route of its
 * admin API. One request is made at a time, when the last is done. Thread: main. It blocks. */
#pragma once

#include "cli/admin_client/client.h"
#include "cli/verify/findings.h"

/* For findings that have kept their keys. Returns once the worker has delivered all of it, and
 * notes in the findings what was asked for and what cannot be repaired. */
SL_MUST_USE sl_status sl_repair(sl_admin_client *client, sl_findings *findings, sl_error *err);
