/* Directed reads: which of an instance's replicas serve a request. No I/O. Thread: any. */
#pragma once

#include "base/options/settings.h"
#include "google/spanner/v1/spanner.pb-c.h"

enum { SL_MAX_REPLICA_SELECTIONS = 10 }; /* Spanner's limit. */

/* The settings. Each item is LOCATION, TYPE or LOCATION:TYPE. */
typedef struct sl_replica_config {
    sl_strings included, excluded;
    bool fails_over;
} sl_replica_config;

/* Its members point into each other, so it must not be moved. */
typedef struct sl_directed_read {
    Google__Spanner__V1__DirectedReadOptions options;
    Google__Spanner__V1__DirectedReadOptions__IncludeReplicas included;
    Google__Spanner__V1__DirectedReadOptions__ExcludeReplicas excluded;
    struct sl_replica_selection {
        Google__Spanner__V1__DirectedReadOptions__ReplicaSelection message;
        char location[64];
    } selections[SL_MAX_REPLICA_SELECTIONS];
    Google__Spanner__V1__DirectedReadOptions__ReplicaSelection *list[SL_MAX_REPLICA_SELECTIONS];
} sl_directed_read;

SL_MUST_USE sl_status sl_replica_config_validate(const sl_replica_config *config,
                                                 sl_setting_error *err);
/* A request's options for a valid config, which are kept in *read. NULL if any replica will do. */
Google__Spanner__V1__DirectedReadOptions *sl_directed_read_fill(sl_directed_read *read,
                                                                const sl_replica_config *config);
