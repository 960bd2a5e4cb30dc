#include "cluster/loss.h"

#include "base/text/backfill_advice.h"

/* Leaves room in an error for the advice. The config topic has them all. */
enum { MAX_LISTED_BYTES = 1000 };

bool sl_loss_affects(sl_loss_evidence evidence, sl_cluster_topic topic) {
    /* Task topics are made only for connectors, so the config topic once had some. */
    bool has_run = evidence.config.is_paired || evidence.state.is_paired ||
                   (evidence.has_task_topics && !evidence.has_definitions);
    return has_run && topic != SL_TOPIC_STATUS &&
           !(topic == SL_TOPIC_CONFIG ? evidence.config : evidence.state).is_created;
}

static void list_positions(json_t *definitions, sl_buffer *out) {
    const char *connector;
    json_t *kinds;
    json_object_foreach (definitions, connector, kinds) {
        const char *position = json_string_value(json_object_get(kinds, SL_LAST_POSITION_KIND));
        if (position != NULL && out->size < MAX_LISTED_BYTES)
            sl_buffer_printf(out, " Connector \"%s\" had reached %s.", connector, position);
    }
}

sl_status sl_loss_refuse(const sl_cluster_config *config, sl_loss_evidence evidence,
                         json_t *definitions, sl_error *err) {
    SL_AUTO_FREE char *config_topic = sl_topic_name(config, SL_TOPIC_CONFIG);
    SL_AUTO_FREE char *state_topic = sl_topic_name(config, SL_TOPIC_STATE);
    if (!sl_loss_affects(evidence, SL_TOPIC_STATE))
        return sl_fail(err, SL_FATAL,
                       "topic %s was deleted after the cluster had run, and with it the connectors "
                       "and their pauses. Their positions are kept. Run `spanline state "
                       "accept-loss FILE`, and create again those that were made through the API",
                       config_topic);
    bool are_both_lost = sl_loss_affects(evidence, SL_TOPIC_CONFIG);
    SL_AUTO(sl_buffer_free) sl_buffer positions = {0};
    list_positions(definitions, &positions);
    SL_AUTO_FREE char *healing = sl_backfill_advice(NULL);
    return sl_fail(err, SL_FATAL,
                   "topic %s was deleted after the cluster had run, and with it the connectors' "
                   "positions%s%s. Set each connector's start to a time that its sinks already "
                   "have, and run `spanline state accept-loss FILE`.%s If no such time is known "
                   "or retained, set start = \"now\". %s",
                   state_topic, are_both_lost ? ", as was " : "", are_both_lost ? config_topic : "",
                   sl_buffer_text(&positions), healing);
}
