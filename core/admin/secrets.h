/* Hides the secrets of a flat config, and puts them back into one that returns with them hidden.
 * Thread: any. */
#pragma once

#include "admin/config_keys.h"

#define SL_HIDDEN "[hidden]"

/* A copy. A value that is one reference stays, and so do the names in a list of name=value. A key
 * that no table knows is hidden, since nothing says that it is harmless. Owns: the caller. */
json_t *sl_secrets_hide(sl_config *config, const json_t *flat);

/* Replaces each hidden value of `flat` with that of `old`, which may be NULL. Fails where there is
 * none, and where the secret would go to another server. */
SL_MUST_USE sl_status sl_secrets_restore(sl_config *config, json_t *flat, const json_t *old,
                                         sl_setting_error *err);
