/* Judges a connector's overview, so that the page and the commands colour and order connectors
 * alike. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

/* Adds three members. `concerns` are what needs attention whatever the activity, `severity` is the
 * worst of those and the activity, and `advice` names the commands that get it going. */
void sl_concerns_add(json_t *connector);
