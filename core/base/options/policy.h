/* What a configuration that came through the admin API may reach. A NULL policy permits all.
 * Errors say which of the worker's settings would allow it. Thread: any. */
#pragma once

#include "base/error.h"

struct sl_policy {
    sl_strings paths, variables, endpoints;
    sl_strings private_paths; /* Refused even within `paths`. */
};

/* Follows symbolic links as far as the path exists. */
sl_status sl_policy_permit_path(const sl_policy *policy, const char *path, sl_error *err);
/* Of a valid gs://bucket/prefix, which `paths` may also list. */
sl_status sl_policy_permit_bucket(const sl_policy *policy, const char *url, sl_error *err);
sl_status sl_policy_permit_variable(const sl_policy *policy, const char *name, sl_error *err);
/* Whether it is only that, with no scheme, path or user that could hide another host. */
bool sl_is_host_and_port(const char *endpoint);
/* Google's own API hosts are always permitted. */
sl_status sl_policy_permit_endpoint(const sl_policy *policy, const char *endpoint, sl_error *err);
