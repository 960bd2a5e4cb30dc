#include "send_queue.h"

#include "base/os/clock.h"

enum { FIRST_RETRY_MS = 100, LONGEST_RETRY_MS = 10000 };

#define LONG_AGO_MS (INT64_MIN / 2)

static sl_bytes map_key(const uint64_t *id) {
    return (sl_bytes){(const char *)id, sizeof *id};
}

static send_queue_line *line_for(send_queue *queue, const pubsub_message *message) {
    uint64_t id = (uint64_t)message->topic->index << 32 | message->key;
    send_queue_line *line = sl_map_get(&queue->lines_by_id, map_key(&id));
    if (SL_LIKELY(line != NULL))
        return line;
    line = *SL_PUSH(&queue->lines) = sl_alloc(sizeof *line);
    *line =
        (send_queue_line){.id = id,
                          .topic = message->topic,
                          .sent_ms = LONG_AGO_MS,
                          .backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS}};
    sl_map_add(&queue->lines_by_id, map_key(&line->id), line);
    return line;
}

static void extend(send_queue *queue, send_queue_line *line) {
    publish_batch *batch = queue->spares;
    if (batch != NULL) {
        queue->spares = batch->next;
        queue->spare_bytes -= publish_batch_footprint(batch);
        publish_batch_clear(batch);
    } else {
        batch = sl_alloc(sizeof *batch);
    }
    queue->held_bytes += publish_batch_footprint(batch);
    queue->busy_lines += line->last == NULL;
    *(line->last != NULL ? &line->last->next : &line->first) = batch;
    line->last = batch;
    queue->reschedule |= line->state == LINE_WAITING;
}

void send_queue_add(send_queue *queue, const pubsub_message *message) {
    send_queue_line *line = line_for(queue, message);
    if (line->last == NULL || !publish_batch_takes(line->last, message))
        extend(queue, line);
    size_t before = publish_batch_footprint(line->last);
    publish_batch_add(line->last, message);
    queue->held_bytes += publish_batch_footprint(line->last) - before;
}

static void drop_if_settled(send_queue *queue, send_queue_line *line) {
    publish_batch *batch = line->first;
    if (!publish_batch_is_settled(batch))
        return;
    line->first = batch->next;
    if (line->first == NULL) {
        line->last = NULL;
        queue->busy_lines--;
    }
    size_t footprint = publish_batch_footprint(batch);
    queue->held_bytes -= footprint;

    /* Batches that an earlier burst has grown would fill the queue with a few small messages. */
    bool was_well_used = batch->wire.size >= batch->wire.capacity / 8;
    if (was_well_used && queue->spare_bytes + footprint <= SEND_QUEUE_SPARE_BYTES) {
        batch->next = queue->spares;
        queue->spares = batch;
        queue->spare_bytes += footprint;
    } else {
        batch->next = NULL;
        publish_batch_destroy_all(batch);
    }
}

/* An empty line is kept for one interval, to pace the next message. */
static void forget_idle_lines(send_queue *queue, int64_t now_ms) {
    size_t kept = 0;
    SL_FOR_EACH (slot, &queue->lines) {
        send_queue_line *line = *slot;
        if (line->first != NULL || now_ms < line->sent_ms + queue->publish_interval_ms) {
            queue->lines.items[kept++] = line;
        } else {
            sl_map_remove(&queue->lines_by_id, map_key(&line->id));
            free(line);
        }
    }
    queue->lines.count = kept;
}

static int64_t due_ms(const send_queue *queue, const send_queue_line *line) {
    if (line->state != LINE_WAITING || line->first == NULL)
        return SL_NEVER;
    if (line->backoff.failures > 0)
        return line->retry_ms;
    bool can_grow = line->first == line->last && !line->first->sealed;
    return can_grow && !queue->hurried ? line->sent_ms + queue->publish_interval_ms : LONG_AGO_MS;
}

size_t send_queue_take_due(send_queue *queue, int64_t now_ms, send_queue_request *due, size_t limit,
                           int64_t *next_ms) {
    forget_idle_lines(queue, now_ms);
    queue->reschedule = false;
    *next_ms = SL_NEVER;
    size_t count = 0;
    for (size_t seen = 0; seen < queue->lines.count && count < limit; seen++) {
        queue->cursor = (queue->cursor + 1) % queue->lines.count;
        send_queue_line *line = queue->lines.items[queue->cursor];
        int64_t line_ms = due_ms(queue, line);
        if (line_ms > now_ms) {
            *next_ms = SL_MIN(*next_ms, line_ms);
            continue;
        }
        line->state = LINE_SENDING;
        line->sent_ms = now_ms;
        line->first->sealed = true;
        due[count++] = (send_queue_request){line, publish_batch_next_offer(line->first)};
    }
    return count;
}

static void end_retries(send_queue *queue, send_queue_line *line) {
    queue->failing_lines -= line->backoff.failures > 0;
    line->backoff.failures = 0;
}

static bool schedule_retry(send_queue *queue, send_queue_line *line, const sl_rpc_status *status,
                           int64_t now_ms) {
    if (line->backoff.failures == 0) {
        line->failing_since_ms = line->sent_ms;
        queue->failing_lines++;
    }
    int64_t delay_ms = sl_backoff_next(&line->backoff);
    int64_t give_up_ms = line->failing_since_ms + queue->retry_timeout_ms;
    line->retry_ms = SL_MIN(now_ms + SL_MAX(delay_ms, status->retry_delay_ms), give_up_ms);
    return now_ms < give_up_ms;
}

bool send_queue_settle(send_queue *queue, send_queue_line *line, const sl_rpc_status *status,
                       int64_t now_ms) {
    SL_ASSERT(line->state == LINE_SENDING);
    line->state = LINE_WAITING;
    error_class outcome = error_class_of_publish(status, line->topic);
    bool had_new_token = line->token_renewed;
    line->token_renewed = outcome == ERROR_CLASS_NEW_TOKEN;

    switch (outcome) {
    case ERROR_CLASS_DONE:
        end_retries(queue, line);
        publish_batch_offer_published(line->first);
        drop_if_settled(queue, line);
        return true;
    case ERROR_CLASS_INVALID:
        end_retries(queue, line);
        if (publish_batch_offer_invalid(line->first)) {
            line->state = LINE_BLOCKED;
            line->objection = error_class_objection(status, line->topic);
            line->lacks_topic = status->code == GRPC_STATUS_NOT_FOUND;
            queue->blocked_lines++;
        }
        return true;
    case ERROR_CLASS_TRY_AGAIN:
        return schedule_retry(queue, line, status, now_ms);
    case ERROR_CLASS_NEW_TOKEN:
        return !had_new_token;
    case ERROR_CLASS_STOP:
        break;
    }
    return false;
}

send_queue_line *send_queue_find_blocked(const send_queue *queue) {
    for (size_t i = 0; queue->blocked_lines > 0 && i < queue->lines.count; i++)
        if (queue->lines.items[i]->state == LINE_BLOCKED)
            return queue->lines.items[i];
    return NULL;
}

void send_queue_unblock(send_queue *queue, send_queue_line *line) {
    SL_ASSERT(line->state == LINE_BLOCKED);
    line->state = LINE_WAITING;
    free(line->objection);
    line->objection = NULL;
    queue->blocked_lines--;
    queue->reschedule = true;
    publish_batch_skip(line->first);
    drop_if_settled(queue, line);
}

void send_queue_free(send_queue *queue) {
    SL_FOR_EACH (line, &queue->lines) {
        publish_batch_destroy_all((*line)->first);
        free((*line)->objection);
        free(*line);
    }
    free(queue->lines.items);
    sl_map_free(&queue->lines_by_id);
    publish_batch_destroy_all(queue->spares);
}
