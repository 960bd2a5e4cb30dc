/* Tries the store, the sources and the sinks of an app that is open, and writes nothing. Thread:
 * main. */
#pragma once

#include "cli/app/app.h"

/* Prints a line for each finding, and counts the parts that failed. */
size_t sl_check_config(sl_app *app);
