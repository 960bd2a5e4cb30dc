/* Runs a worker as the whole of this process. Thread: main, after sl_process_prepare. */
#pragma once

#include "cli/app/app.h"

/* Starts the app, whose config has been made, and runs until SIGTERM or SIGINT, or until nothing is
 * left to do. SIGHUP reloads the app's file. With no file, the state is kept in memory. Gives the
 * exit status. */
int sl_serve(sl_app *app, bool show_progress);
