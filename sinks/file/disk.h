/* The storage for a local directory: every system call of the file sink. A file in progress holds
 * a descriptor only while it is among the latest used. */
#pragma once

#include "storage.h"

/* No I/O. Owns: borrows root, and the writer's prefix from names_prefix. */
file_storage *disk_new(const char *root, const char *prefix, size_t max_descriptors);
