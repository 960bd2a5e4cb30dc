#include "cluster/membership.h"

#include <inttypes.h>

#include "base/os/clock.h"
#include "rpc/kafka/cache_fault.h"

enum {
    POLL_MS = 50,
    CLOSE_POLL_MS = 5,
    RETRY_MS = 1000,
    LEAVE_MS = 3000,
    REBALANCE_MARGIN_MS = 15000
};

typedef rd_kafka_topic_partition_list_t partition_list;

/* An empty list has no array. NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_PARTITION(each, list)                                                             \
    for (const rd_kafka_topic_partition_t *each = (list)->elems;                                   \
         (list)->cnt > 0 && each < (list)->elems + (list)->cnt; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct sl_membership {
    sl_membership_setup setup;
    sl_kafka consumer;
    pthread_t thread;
    atomic_bool is_leaving;

    /* The thread's own. In `subscribed` and `offered`, a partition is the task count. */
    partition_list *subscribed;
    bool doubts_topics; /* One that it is subscribed to is missing. */
    bool has_been_assigned;

    sl_monitor monitor; /* Guards the rest. */
    partition_list *offered, *assigned;
    bool must_subscribe;
    sl_error trouble;
};

static void list_free(partition_list **list) {
    if (*list != NULL)
        rd_kafka_topic_partition_list_destroy(*list);
}

static bool list_has(const partition_list *list, const char *topic, int32_t partition) {
    return rd_kafka_topic_partition_list_find((partition_list *)list, topic, partition) != NULL;
}

/* True if it differs from the trouble before. */
static bool replace_trouble(sl_membership *self, const sl_error *err) {
    SL_LOCKED(&self->monitor);
    bool is_new = self->trouble.status == SL_OK || strcmp(self->trouble.message, err->message) != 0;
    self->trouble = *err;
    return is_new;
}

static void set_trouble(sl_membership *self, const sl_error *err) {
    if (replace_trouble(self, err) && err->status != SL_OK)
        sl_log(NULL, err->status == SL_FATAL ? SL_LOG_ERROR : SL_LOG_WARN,
               "cluster: %s; trying again", err->message);
}

/* Rebalancing ----------------------------------------------------------------------------------*/

/* Gives the number of tasks that this worker then has. */
static int note_assignment(sl_membership *self, const partition_list *changed, bool is_gain) {
    SL_LOCKED(&self->monitor);
    FOR_EACH_PARTITION (each, changed) {
        rd_kafka_topic_partition_list_del(self->assigned, each->topic, each->partition);
        if (is_gain)
            rd_kafka_topic_partition_list_add(self->assigned, each->topic, each->partition);
    }
    if (is_gain)
        self->trouble.status = SL_OK;
    return self->assigned->cnt;
}

static bool is_any_offered(sl_membership *self, const partition_list *tasks) {
    SL_LOCKED(&self->monitor);
    for (int i = 0; i < tasks->cnt; i++)
        for (int j = 0; j < self->offered->cnt; j++)
            if (strcmp(tasks->elems[i].topic, self->offered->elems[j].topic) == 0)
                return true;
    return false;
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, partition_list *changed,
                         void *opaque) {
    sl_membership *self = ((sl_kafka *)opaque)->owner;
    bool is_gain = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS,
         is_lost = !is_gain && rd_kafka_assignment_lost(handle);
    /* Tasks are also lost when their topic is deleted, which needs no warning. */
    if (is_lost && is_any_offered(self, changed))
        sl_log(NULL, SL_LOG_WARN,
               "cluster: this worker was out of touch for over session_timeout, so its tasks may "
               "have moved");
    self->has_been_assigned |= is_gain;
    int task_count = note_assignment(self, changed, is_gain);
    if (changed->cnt > 0)
        sl_log(NULL, SL_LOG_INFO, "cluster: %s %d task%s, which leaves this worker with %d",
               is_gain ? "got" : "gave up", changed->cnt, changed->cnt > 1 ? "s" : "", task_count);
    self->setup.on_change(self->setup.context, !is_gain && !is_lost);
    /* The partitions are tokens, with nothing in them to fetch. */
    SL_AUTO(list_free) partition_list *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_error_destroy(is_gain ? rd_kafka_incremental_assign(handle, none)
                                   : rd_kafka_incremental_unassign(handle, none));
}

/* Subscribing ----------------------------------------------------------------------------------*/

static partition_list *take_offer(sl_membership *self) {
    SL_LOCKED(&self->monitor);
    bool must_subscribe = self->must_subscribe;
    self->must_subscribe = false;
    return must_subscribe ? rd_kafka_topic_partition_list_copy(self->offered) : NULL;
}

static void offer_again(sl_membership *self) {
    SL_LOCKED(&self->monitor);
    self->must_subscribe = true;
}

/* Deletes the task topics that no connector needs. If a connector has come back meanwhile, this
 * worker will read of that and create its topic again. Where a topic that comes back would crash
 * the members, all are kept. */
static void delete_unwanted(sl_membership *self, const partition_list *wanted) {
    if (sl_kafka_has_cache_fault(rd_kafka_version()))
        return;
    sl_error err;
    FOR_EACH_PARTITION (old, self->subscribed)
        if (!list_has(wanted, old->topic, old->partition) &&
            sl_kafka_admin_delete(self->setup.producer, old->topic,
                                  sl_kafka_deadline_new(&self->consumer, &self->is_leaving),
                                  &err) != SL_OK)
            sl_log(NULL, SL_LOG_WARN,
                   "cluster: topic %s is empty and no longer used, but was not deleted: %s",
                   old->topic, err.message);
}

/* With the topic in the consumer's own cache, librdkafka changes a subscription in one step. Its
 * way by a metadata request can leave a member that does not rejoin. */
static sl_status prepare(sl_membership *self, const rd_kafka_topic_partition_t *topic,
                         sl_kafka_deadline deadline, sl_error *err) {
    SL_TRY(sl_task_topic_ensure(self->setup.producer, topic->topic, (uint32_t)topic->partition,
                                deadline, err));
    return sl_kafka_admin_find(&self->consumer, topic->topic, deadline, &(sl_kafka_topic_info){0},
                               err);
}

/* Adds the topics that exist to `usable`, so that one which cannot be created stops no other. */
static sl_status prepare_all(sl_membership *self, const partition_list *wanted,
                             partition_list *usable, sl_error *err) {
    sl_kafka_deadline deadline = sl_kafka_deadline_new(&self->consumer, &self->is_leaving);
    sl_status status = SL_OK;
    FOR_EACH_PARTITION (each, wanted) {
        bool is_known = list_has(self->subscribed, each->topic, each->partition);
        sl_error failure = {SL_RETRY, "there was no time to make every connector's topic"};
        if ((is_known && !self->doubts_topics) ||
            (!sl_kafka_deadline_has_passed(deadline) &&
             prepare(self, each, deadline, &failure) == SL_OK)) {
            is_known = true;
        } else if (status == SL_OK) {
            *err = failure;
            status = failure.status;
        }
        if (is_known)
            rd_kafka_topic_partition_list_add(usable, each->topic, each->partition);
    }
    self->doubts_topics &= status != SL_OK;
    return status;
}

static bool has_member_id(const sl_membership *self) {
    char *id = rd_kafka_memberid(self->consumer.handle);
    bool has_one = id != NULL && *id != '\0';
    rd_kafka_mem_free(self->consumer.handle, id);
    return has_one;
}

static sl_status subscribe(sl_membership *self, const partition_list *usable, sl_error *err) {
    SL_AUTO(list_free) partition_list *topics = rd_kafka_topic_partition_list_new(usable->cnt);
    bool is_same = usable->cnt == self->subscribed->cnt;
    FOR_EACH_PARTITION (each, usable) {
        rd_kafka_topic_partition_list_add(topics, each->topic, RD_KAFKA_PARTITION_UA);
        is_same &= list_has(self->subscribed, each->topic, each->partition);
    }
    if (is_same)
        return SL_OK;
    /* librdkafka 2.0 aborts if a subscription changes during a first join. No task is held then. */
    rd_kafka_t *handle = self->consumer.handle;
    rd_kafka_resp_err_t code = topics->cnt == 0 || !has_member_id(self)
                                   ? rd_kafka_unsubscribe(handle)
                                   : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR && topics->cnt > 0)
        code = rd_kafka_subscribe(handle, topics);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_kafka_fail(&self->consumer, code, NULL, err);
    delete_unwanted(self, usable);
    list_free(&self->subscribed);
    self->subscribed = rd_kafka_topic_partition_list_copy(usable);
    return SL_OK;
}

static sl_status apply_offer(sl_membership *self, const partition_list *wanted, sl_error *err) {
    SL_AUTO(list_free) partition_list *usable = rd_kafka_topic_partition_list_new(wanted->cnt);
    sl_status status = prepare_all(self, wanted, usable, err);
    SL_TRY(subscribe(self, usable, err));
    return status;
}

static void poll_once(sl_membership *self) {
    rd_kafka_message_t *complaint = rd_kafka_consumer_poll(self->consumer.handle, POLL_MS);
    if (complaint == NULL)
        return;
    sl_error err;
    self->doubts_topics |= complaint->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (complaint->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        offer_again(self);
    else if (sl_kafka_fail(&self->consumer, complaint->err, rd_kafka_message_errstr(complaint),
                           &err) != SL_OK)
        set_trouble(self, &err);
    rd_kafka_message_destroy(complaint);
}

static void *run_thread(void *argument) {
    sl_membership *self = argument;
    for (int64_t next_try_ms = 0; !atomic_load(&self->is_leaving); poll_once(self)) {
        SL_AUTO(list_free)
        partition_list *wanted = sl_clock_ms() >= next_try_ms ? take_offer(self) : NULL;
        sl_error err;
        if (wanted == NULL || atomic_load(&self->is_leaving))
            continue;
        if (apply_offer(self, wanted, &err) == SL_OK) {
            set_trouble(self, &(sl_error){0});
            continue;
        }
        set_trouble(self, &err);
        offer_again(self);
        next_try_ms = sl_clock_ms() + RETRY_MS;
    }
    return NULL;
}

/* The membership -------------------------------------------------------------------------------*/

static void membership_free(sl_membership *self) {
    sl_kafka_close(&self->consumer);
    list_free(&self->subscribed);
    list_free(&self->offered);
    list_free(&self->assigned);
    sl_monitor_destroy(&self->monitor);
    free(self);
}

sl_status sl_membership_start(sl_membership_setup setup, sl_membership **out, sl_error *err) {
    sl_membership *self = sl_alloc(sizeof *self);
    *self = (sl_membership){.setup = setup,
                            .consumer.owner = self,
                            .subscribed = rd_kafka_topic_partition_list_new(0),
                            .offered = rd_kafka_topic_partition_list_new(0),
                            .assigned = rd_kafka_topic_partition_list_new(0)};
    sl_monitor_init(&self->monitor);
    SL_AUTO_FREE char *session = sl_format("%" PRId64, setup.config->session_timeout_ms);
    SL_AUTO_FREE char *rebalance = sl_format("%" PRId64, setup.config->session_timeout_ms +
                                                             setup.let_go_ms + REBALANCE_MARGIN_MS);
    /* A heartbeat is how a worker hears that another has left, so they are frequent. */
    const sl_kafka_setting settings[] = {{"group.id", setup.config->group},
                                         {"partition.assignment.strategy", "cooperative-sticky"},
                                         {"session.timeout.ms", session},
                                         {"max.poll.interval.ms", rebalance},
                                         {"heartbeat.interval.ms", "200"},
                                         {"enable.auto.commit", "false"},
                                         {"enable.auto.offset.store", "false"},
                                         {NULL, NULL}};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    if (sl_cluster_client_open(&self->consumer, setup.config, RD_KAFKA_CONSUMER, conf, settings,
                               err) != SL_OK) {
        membership_free(self);
        return SL_FATAL;
    }
    rd_kafka_poll_set_consumer(self->consumer.handle);
    *out = self;
    self->thread = sl_thread_start("sl-member", run_thread, self);
    return SL_OK;
}

static bool has_tasks(sl_membership *self) {
    SL_LOCKED(&self->monitor);
    return self->assigned->cnt > 0;
}

/* Unsubscribing waits for a rebalance to end, and then leaves. Closing in the middle of one can
 * hang. */
static bool close_in_time(sl_membership *self) {
    int64_t deadline_ms = sl_clock_ms() + LEAVE_MS;
    rd_kafka_t *handle = self->consumer.handle;
    rd_kafka_unsubscribe(handle);
    do
        poll_once(self);
    while (has_tasks(self) && sl_clock_ms() < deadline_ms);

    rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(handle, queue));
    while (!rd_kafka_consumer_closed(handle) && sl_clock_ms() < deadline_ms)
        rd_kafka_queue_poll_callback(queue, CLOSE_POLL_MS);
    rd_kafka_queue_destroy(queue);
    return rd_kafka_consumer_closed(handle);
}

void sl_membership_leave(sl_membership **pointer) {
    static sl_membership *volatile abandoned;
    sl_membership *self = *pointer;
    atomic_store(&self->is_leaving, true);
    pthread_join(self->thread, NULL);
    bool is_closed = close_in_time(self);
    *pointer = NULL;
    if (!is_closed)
        sl_log(
            NULL, SL_LOG_WARN,
            "cluster: the group did not answer, so this worker's tasks move after session_timeout");
    /* librdkafka 2.0 hangs on destroying one that is not closed, and may abort on one that has
     * never had an assignment. The process is about to end. */
    if (is_closed && (self->has_been_assigned || self->subscribed->cnt == 0)) {
        membership_free(self);
        return;
    }
    atomic_store(&self->consumer.is_closing, true);
    abandoned = self;
    (void)abandoned;
}

void sl_membership_offer(sl_membership *self, const sl_listings *connectors) {
    partition_list *offered = rd_kafka_topic_partition_list_new((int)connectors->count);
    SL_LOCKED(&self->monitor);
    SL_FOR_EACH (connector, connectors) {
        SL_AUTO_FREE char *topic =
            sl_task_topic_name(self->setup.config, connector->name, connector->task_count);
        rd_kafka_topic_partition_list_add(offered, topic, (int32_t)connector->task_count);
        self->must_subscribe |= !list_has(self->offered, topic, (int32_t)connector->task_count);
    }
    self->must_subscribe |= offered->cnt != self->offered->cnt;
    list_free(&self->offered);
    self->offered = offered;
}

bool sl_membership_has(sl_membership *self, const char *connector, uint32_t task,
                       uint32_t task_count) {
    SL_AUTO_FREE char *topic = sl_task_topic_name(self->setup.config, connector, task_count);
    SL_LOCKED(&self->monitor);
    return list_has(self->assigned, topic, (int32_t)task);
}

/* The generation is read before the assignment, since a task is given up before the generation in
 * which another gets it. */
rd_kafka_consumer_group_metadata_t *sl_membership_proof(sl_membership *self, const char *connector,
                                                        uint32_t task, uint32_t task_count) {
    rd_kafka_consumer_group_metadata_t *proof =
        rd_kafka_consumer_group_metadata(self->consumer.handle);
    if (proof == NULL || (!rd_kafka_assignment_lost(self->consumer.handle) &&
                          sl_membership_has(self, connector, task, task_count)))
        return proof;
    rd_kafka_consumer_group_metadata_destroy(proof);
    return NULL;
}

sl_error sl_membership_trouble(sl_membership *self) {
    SL_LOCKED(&self->monitor);
    return self->trouble;
}
