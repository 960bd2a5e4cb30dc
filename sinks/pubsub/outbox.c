#include "outbox.h"

#include "base/os/clock.h"

enum { FIRST_RETRY_MS = 100, LONGEST_RETRY_MS = 10000 };

#define LONG_AGO_MS (INT64_MIN / 2)

static sl_bytes map_key(const uint64_t *id) {
    return (sl_bytes){(const char *)id, sizeof *id};
}

static outbox_line *line_for(message_outbox *outbox, const pubsub_message *message) {
    uint64_t id = (uint64_t)message->topic->index << 32 | message->key;
    outbox_line *line = sl_map_get(&outbox->lines_by_id, map_key(&id));
    if (SL_LIKELY(line != NULL))
        return line;
    line = *SL_PUSH(&outbox->lines) = sl_alloc(sizeof *line);
    *line = (outbox_line){.id = id,
                          .topic = message->topic,
                          .sent_ms = LONG_AGO_MS,
                          .backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS}};
    sl_map_add(&outbox->lines_by_id, map_key(&line->id), line);
    return line;
}

static void extend(message_outbox *outbox, outbox_line *line) {
    message_bundle *bundle = outbox->spares;
    if (bundle != NULL) {
        outbox->spares = bundle->next;
        outbox->spare_bytes -= bundle_footprint(bundle);
        bundle_clear(bundle);
    } else {
        bundle = sl_alloc(sizeof *bundle);
    }
    outbox->held_bytes += bundle_footprint(bundle);
    *(line->last != NULL ? &line->last->next : &line->first) = bundle;
    line->last = bundle;
    outbox->reschedule |= line->state == LINE_WAITING;
}

void outbox_add(message_outbox *outbox, const pubsub_message *message) {
    outbox_line *line = line_for(outbox, message);
    if (line->last == NULL || !bundle_takes(line->last, message))
        extend(outbox, line);
    size_t before = bundle_footprint(line->last);
    bundle_add(line->last, message);
    outbox->held_bytes += bundle_footprint(line->last) - before;
}

static void drop_if_settled(message_outbox *outbox, outbox_line *line) {
    message_bundle *bundle = line->first;
    if (!bundle_is_settled(bundle))
        return;
    line->first = bundle->next;
    if (line->first == NULL)
        line->last = NULL;
    size_t footprint = bundle_footprint(bundle);
    outbox->held_bytes -= footprint;

    /* Bundles that an earlier burst has grown would fill the outbox with a few small messages. */
    bool was_well_used = bundle->wire.size >= bundle->wire.capacity / 8;
    if (was_well_used && outbox->spare_bytes + footprint <= OUTBOX_SPARE_BYTES) {
        bundle->next = outbox->spares;
        outbox->spares = bundle;
        outbox->spare_bytes += footprint;
    } else {
        bundle->next = NULL;
        bundle_destroy_all(bundle);
    }
}

/* An empty line is kept for one interval, to pace the next message. */
static void forget_idle_lines(message_outbox *outbox, int64_t now_ms) {
    size_t kept = 0;
    SL_FOR_EACH (slot, &outbox->lines) {
        outbox_line *line = *slot;
        if (line->first != NULL || now_ms < line->sent_ms + outbox->publish_interval_ms) {
            outbox->lines.items[kept++] = line;
        } else {
            sl_map_remove(&outbox->lines_by_id, map_key(&line->id));
            free(line);
        }
    }
    outbox->lines.count = kept;
}

static int64_t due_ms(const message_outbox *outbox, const outbox_line *line) {
    if (line->state != LINE_WAITING || line->first == NULL)
        return SL_NEVER;
    if (line->backoff.failures > 0)
        return line->retry_ms;
    bool can_grow = line->first == line->last && !line->first->sealed;
    return can_grow && !outbox->hurried ? line->sent_ms + outbox->publish_interval_ms : LONG_AGO_MS;
}

size_t outbox_take_due(message_outbox *outbox, int64_t now_ms, outbox_request *due, size_t limit,
                       int64_t *next_ms) {
    forget_idle_lines(outbox, now_ms);
    outbox->reschedule = false;
    *next_ms = SL_NEVER;
    size_t count = 0;
    for (size_t seen = 0; seen < outbox->lines.count && count < limit; seen++) {
        outbox->cursor = (outbox->cursor + 1) % outbox->lines.count;
        outbox_line *line = outbox->lines.items[outbox->cursor];
        int64_t line_ms = due_ms(outbox, line);
        if (line_ms > now_ms) {
            *next_ms = SL_MIN(*next_ms, line_ms);
            continue;
        }
        line->state = LINE_SENDING;
        line->sent_ms = now_ms;
        line->first->sealed = true;
        due[count++] = (outbox_request){line, bundle_next_offer(line->first)};
    }
    return count;
}

static bool schedule_retry(const message_outbox *outbox, outbox_line *line,
                           const sl_rpc_status *status, int64_t now_ms) {
    if (line->backoff.failures == 0)
        line->failing_since_ms = line->sent_ms;
    int64_t delay_ms = sl_backoff_next(&line->backoff);
    int64_t give_up_ms = line->failing_since_ms + outbox->retry_timeout_ms;
    line->retry_ms = SL_MIN(now_ms + SL_MAX(delay_ms, status->retry_delay_ms), give_up_ms);
    return now_ms < give_up_ms;
}

bool outbox_settle(message_outbox *outbox, outbox_line *line, const sl_rpc_status *status,
                   int64_t now_ms) {
    SL_ASSERT(line->state == LINE_SENDING);
    line->state = LINE_WAITING;
    call_verdict verdict = verdict_of(status);
    bool had_new_token = line->token_renewed;
    line->token_renewed = verdict == VERDICT_NEW_TOKEN;

    switch (verdict) {
    case VERDICT_DONE:
        line->backoff.failures = 0;
        bundle_offer_published(line->first);
        drop_if_settled(outbox, line);
        return true;
    case VERDICT_INVALID:
        line->backoff.failures = 0;
        if (bundle_offer_invalid(line->first)) {
            line->state = LINE_BLOCKED;
            line->objection = sl_format("topic %s answers %s (%s)", line->topic->name,
                                        sl_rpc_code_name(status->code), status->message);
            outbox->blocked_lines++;
        }
        return true;
    case VERDICT_TRY_AGAIN:
        return schedule_retry(outbox, line, status, now_ms);
    case VERDICT_NEW_TOKEN:
        return !had_new_token;
    case VERDICT_STOP:
        break;
    }
    return false;
}

outbox_line *outbox_find_blocked(const message_outbox *outbox) {
    for (size_t i = 0; outbox->blocked_lines > 0 && i < outbox->lines.count; i++)
        if (outbox->lines.items[i]->state == LINE_BLOCKED)
            return outbox->lines.items[i];
    return NULL;
}

void outbox_unblock(message_outbox *outbox, outbox_line *line) {
    SL_ASSERT(line->state == LINE_BLOCKED);
    line->state = LINE_WAITING;
    free(line->objection);
    line->objection = NULL;
    outbox->blocked_lines--;
    outbox->reschedule = true;
    bundle_skip(line->first);
    drop_if_settled(outbox, line);
}

void outbox_free(message_outbox *outbox) {
    SL_FOR_EACH (line, &outbox->lines) {
        bundle_destroy_all((*line)->first);
        free((*line)->objection);
        free(*line);
    }
    free(outbox->lines.items);
    sl_map_free(&outbox->lines_by_id);
    bundle_destroy_all(outbox->spares);
}
