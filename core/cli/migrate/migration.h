/* Reads a Debezium connector from Kafka Connect, and prints the one that takes over from it.
 * Thread: main. */
#pragma once

#include "cli/app/app.h"

typedef struct sl_migrate_flags {
    const char *url, *ca_file, *start;
} sl_migrate_flags;

/* `operands` are the file, the name in Kafka Connect, and any changes to its properties. Gives the
 * exit status. */
int sl_migration_print(sl_app *app, const sl_migrate_flags *flags, sl_strings operands);
