/* Keeps one sink's outbox routes away from the topics in which another keeps its checkpoints,
 * schemas or watermarks. A plugin knows only its own settings, so the host compares them, by the
 * options' names. One server can have many addresses, so only the topics' names count.
 * No I/O. Thread: any. */
#pragma once

#include "config/config.h"

/* Fails if a route of either connector could reach such a topic of the other. They may be one. */
SL_MUST_USE sl_status sl_route_reach_check(const sl_connector_config *connector,
                                           const sl_connector_config *other, sl_setting_error *err);
/* False if the connector surely has no routes. It is far quicker than making its config. */
bool sl_route_reach_applies(const sl_connector_spec *spec);
