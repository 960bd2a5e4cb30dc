#include "topic_rules.h"

#include <stdio.h>

#include "base/bytes.h"

/* A span of 0 or less is none. */
static int64_t shorter(int64_t a_ms, int64_t b_ms) {
    return a_ms > 0 && (b_ms <= 0 || a_ms < b_ms) ? a_ms : b_ms;
}

void topic_facts_add(topic_facts *facts, const char *name, const char *value) {
    if (strcmp(name, "cleanup.policy") == 0)
        snprintf(facts->cleanup_policy, sizeof facts->cleanup_policy, "%s", value);
    int64_t number;
    if (!sl_bytes_to_int64(sl_text(value), &number))
        return;
    if (strcmp(name, "max.message.bytes") == 0)
        facts->max_batch_bytes = (size_t)SL_MAX(number, 1);
    else if (strcmp(name, "retention.ms") == 0)
        facts->retention_ms = number != 0 ? number : 1;
    else if (strcmp(name, "min.compaction.lag.ms") == 0)
        facts->min_compaction_lag_ms = number;
    /* The first took the place of the second in Kafka 3.6. */
    else if (strcmp(name, "message.timestamp.before.max.ms") == 0 ||
             strcmp(name, "message.timestamp.difference.max.ms") == 0)
        facts->max_time_lag_ms = shorter(facts->max_time_lag_ms, SL_MAX(number, 1));
}

bool topic_rules_is_compacted(const topic_facts *facts) {
    return strstr(facts->cleanup_policy, "compact") != NULL;
}

int64_t topic_rules_max_age_ms(const topic_facts *facts) {
    int64_t span_ms = facts->max_time_lag_ms;
    if (topic_rules_is_compacted(facts))
        span_ms = shorter(span_ms, facts->min_compaction_lag_ms);
    if (strcmp(facts->cleanup_policy, "compact") != 0)
        span_ms =
            shorter(span_ms, facts->retention_ms != 0 ? facts->retention_ms
                                                      : 2 * (int64_t)UNKNOWN_TOPIC_MAX_AGE_MS);
    return span_ms > 0 && span_ms < INT64_MAX ? span_ms / 2 : INT64_MAX;
}

sl_status topic_rules_check_keeps_newer(const char *topic, const topic_facts *facts,
                                        sl_error *err) {
    if (facts->cleanup_policy[0] == '\0')
        return sl_fail(err, SL_FATAL,
                       "cannot tell whether topic %s is compacted, in which case these past "
                       "changes would replace newer values. Allow the account to DescribeConfigs "
                       "on it, or add --force",
                       topic);
    if (topic_rules_is_compacted(facts))
        return sl_fail(err, SL_FATAL,
                       "topic %s has cleanup.policy=%s, so these past changes would replace newer "
                       "values of their rows. Send them to a topic that is not compacted, from a "
                       "copy of the file, or add --force to accept that",
                       topic, facts->cleanup_policy);
    return SL_OK;
}
