/* Works on the store of an app that is open: moves a connector with its position from one store to
 * another, or lets a cluster start after one of its topics was deleted. Each function opens the
 * store. Thread: main. */
#pragma once

#include "cli/app/app.h"

/* Prints the connector and its position as JSON, and leaves it stopped. */
SL_MUST_USE sl_status sl_stored_state_export(sl_app *app, const char *name, sl_error *err);
/* Reads such JSON from a file, or from standard input for "-". The caller releases *export. */
SL_MUST_USE sl_status sl_stored_state_read(const char *path, json_t **export, sl_error *err);
SL_MUST_USE sl_status sl_stored_state_import(sl_app *app, const json_t *export, sl_error *err);
SL_MUST_USE sl_status sl_stored_state_accept_loss(sl_app *app, sl_error *err);
