/* librdkafka 2.4 to 2.8 use freed memory once a topic in their metadata cache is deleted and
 * created again, unless they saw it missing in between. 2.10 mends that. No I/O. Thread: any. */
#pragma once

#include "rpc/kafka/properties.h"

/* `version` is rd_kafka_version's. */
static inline bool sl_kafka_has_cache_fault(int version) {
    return version >= 0x02040000 && version < 0x020a0000;
}

/* Has such a version drop each topic from its cache at once, so that no answer meets an older one.
 * The client then asks about its open topics once a second. It suits a producer, or a consumer of
 * fixed partitions; joining a group and asking for offsets need the cache. */
static inline void sl_kafka_avoid_cache_fault(rd_kafka_conf_t *conf) {
    if (sl_kafka_has_cache_fault(rd_kafka_version()))
        sl_kafka_settings_apply(conf,
                                (sl_kafka_setting[]){{"metadata.max.age.ms", "1"}, {NULL, NULL}});
}

/* For a long-lived client that asks for offsets: keeps a topic in the cache only for as long as one
 * such request needs it. The fault then takes a deletion and a creation within that time. */
static inline void sl_kafka_limit_cache_fault(rd_kafka_conf_t *conf) {
    if (sl_kafka_has_cache_fault(rd_kafka_version()))
        sl_kafka_settings_apply(conf,
                                (sl_kafka_setting[]){{"metadata.max.age.ms", "100"}, {NULL, NULL}});
}
