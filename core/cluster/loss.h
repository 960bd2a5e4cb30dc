/* Decides whether the cluster's config or state topic has lost what it held.
 *
 * A worker writes the marker `created` to both topics, and once it has read both back, `paired`. A
 * topic without `created` is therefore new, and if anything else shows an earlier run, it has been
 * deleted. A first start that is cut off at any instant leaves no such evidence.
 * No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "cluster/topics.h"

#define SL_CREATED_KEY SL_LITERAL("created")
#define SL_PAIRED_KEY SL_LITERAL("paired")
/* The kind of definition in which a worker that sees a loss leaves a connector's position. */
#define SL_LAST_POSITION_KIND "last-position"

/* The markers that have been read from a topic. */
typedef struct sl_topic_markers {
    bool is_created, is_paired;
} sl_topic_markers;

typedef struct sl_loss_evidence {
    sl_topic_markers config, state;
    bool has_definitions; /* The config topic has a definition, or the deletion of one. */
    bool has_task_topics;
} sl_loss_evidence;

bool sl_loss_affects(sl_loss_evidence evidence, sl_cluster_topic topic);

/* The refusal, which lists the last positions among the definitions. At least one topic is lost. */
sl_status sl_loss_refuse(const sl_cluster_config *config, sl_loss_evidence evidence,
                         json_t *definitions, sl_error *err);
