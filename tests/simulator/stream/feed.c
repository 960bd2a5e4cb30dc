#include "stream/feed.h"

#include <stdlib.h>

/* Where a partition's cursor has its index of events. */
enum { EVENT_SHIFT = 32 };

typedef struct history_feed {
    sim_feed feed;
    const sim_history *history;
    const sim_rows *rows;
    sim_partition *partition; /* NULL in the initial query. */
    sim_timestamp start;
    int64_t end_us;
    int placement;
} history_feed;

/* Partitions are dealt to the placements in turn. */
static bool is_in_placement(const sim_rows *rows, const sim_partition *partition, int placement) {
    int64_t placements = rows->schema->options->placements;
    return placements == 0 || partition->number % placements == placement;
}

static json_t *describe_child(const history_feed *self, const sim_partition *child) {
    json_t *parents = json_array();
    for (size_t i = 0; self->partition != NULL && i < child->parent_count; i++)
        json_array_append_new(parents, json_string(child->parents[i]->token));
    return rows_child(self->rows, child->token, parents);
}

/* Spanner may name several children in one record, or each in its own. */
static size_t children_per_record(const history_feed *self) {
    return 1 + random_hash(self->history->partitions.seed, self->feed.cursor) % 2;
}

/* Owns: takes `members`. The sequence sorts before that of any data record of its time. */
static void write_mutable_record(const history_feed *self, sim_buffer *values, const char *kind,
                                 const char *time_member, sim_timestamp time, json_t *members) {
    uint64_t cursor = self->feed.cursor;
    json_object_set_new(members, time_member, json_string(timestamp_text(time).text));
    json_object_set_new(members, "record_sequence",
                        json_sprintf("%016x-%08x", 0,
                                     (uint32_t)(self->partition ? cursor >> EVENT_SHIFT : cursor)));
    json_t *record = json_pack("{s:o}", kind, members);
    rows_write_json(values, self->rows, record);
    json_decref(record);
}

static void write_start(const history_feed *self, sim_buffer *values, sim_timestamp start,
                        json_t *tokens) {
    write_mutable_record(self, values, "partition_start_record", "start_timestamp", start,
                         json_pack("{s:o}", "partition_tokens", tokens));
}

/* The cursor is the number of the next partition to consider. */
static sim_feed_step next_initial(sim_feed *feed, sim_buffer *values) {
    history_feed *self = (history_feed *)feed;
    const sim_partitions *partitions = &self->history->partitions;
    json_t *children = json_array();
    for (size_t wanted = children_per_record(self);
         json_array_size(children) < wanted && feed->cursor < partitions->count; feed->cursor++) {
        const sim_partition *partition = partitions->all[feed->cursor];
        if (partition->start_us <= self->start.us && self->start.us < partition->end_us &&
            is_in_placement(self->rows, partition, self->placement))
            json_array_append_new(children, partitions->is_mutable
                                                ? json_string(partition->token)
                                                : describe_child(self, partition));
    }
    if (json_array_size(children) == 0) {
        json_decref(children);
        return FEED_END;
    }
    if (partitions->is_mutable)
        write_start(self, values, self->start, children);
    else
        rows_write_children(values, self->rows, self->start, feed->cursor, children);
    return FEED_CHILDREN;
}

/* Where the record at `index` comes from, if each commit timestamp's transactions are reversed. */
static size_t reordered_index(const sim_partition *partition, size_t index) {
    const sim_change *changes = partition->changes;
    size_t group_start = partition_seek(partition, changes[index].commit_us);
    size_t group_end = partition_seek(partition, changes[index].commit_us + 1);
    size_t mirror = group_start + (group_end - 1 - index);
    size_t start = mirror;
    size_t end = mirror + 1;
    while (start > group_start && changes[start - 1].transaction == changes[mirror].transaction)
        start--;
    while (end < group_end && changes[end].transaction == changes[mirror].transaction)
        end++;
    return start + (end - 1 - mirror);
}

static sim_feed_step next_children(history_feed *self, sim_buffer *values) {
    const sim_partition *partition = self->partition;
    uint64_t first = self->feed.cursor - partition->change_count;
    if (first >= partition->child_count)
        return FEED_END;
    json_t *children = json_array();
    uint64_t end = first + children_per_record(self);
    for (uint64_t i = first; i < end && i < partition->child_count; i++, self->feed.cursor++)
        json_array_append_new(children, describe_child(self, partition->children[i]));
    rows_write_children(values, self->rows, timestamp_at(partition->end_us), first + 1, children);
    return FEED_CHILDREN;
}

static json_t *tokens_of(sim_partition *const partitions[2]) {
    json_t *tokens = json_array();
    for (size_t i = 0; i < 2 && partitions[i] != NULL; i++)
        json_array_append_new(tokens, json_string(partitions[i]->token));
    return tokens;
}

static sim_feed_step next_event(history_feed *self, const sim_event *event, sim_buffer *values) {
    if (event->announced != NULL)
        write_start(self, values, timestamp_at(event->at_us),
                    json_pack("[s]", event->announced->token));
    else
        write_mutable_record(self, values, "partition_event_record", "commit_timestamp",
                             timestamp_at(event->at_us),
                             json_pack("{s:s, s:o, s:o}", "partition_token", self->partition->token,
                                       "move_in_events", tokens_of(event->sources),
                                       "move_out_events", tokens_of(event->destinations)));
    self->feed.cursor += UINT64_C(1) << EVENT_SHIFT;
    self->feed.position_us = event->at_us;
    return FEED_EVENT;
}

static sim_feed_step next_end(history_feed *self, sim_buffer *values) {
    const sim_partition *partition = self->partition;
    if (self->feed.cursor >> EVENT_SHIFT > partition->event_count)
        return FEED_END;
    write_mutable_record(self, values, "partition_end_record", "end_timestamp",
                         timestamp_at(partition->end_us),
                         json_pack("{s:s}", "partition_token", partition->token));
    self->feed.cursor += UINT64_C(1) << EVENT_SHIFT;
    return FEED_CHILDREN;
}

/* The cursor's low half is an index into the partition's changes, and then on into its children.
 * Its high half is one into its events, and then its end record. */
static sim_feed_step next_in_partition(sim_feed *feed, sim_buffer *values) {
    history_feed *self = (history_feed *)feed;
    const sim_partition *partition = self->partition;
    size_t index = (uint32_t)feed->cursor;
    size_t event_index = feed->cursor >> EVENT_SHIFT;
    const sim_event *event =
        event_index < partition->event_count ? &partition->events[event_index] : NULL;
    if (event != NULL && event->changes_before <= index && event->at_us <= self->end_us)
        return next_event(self, event, values);
    if (index < partition->change_count && partition->changes[index].commit_us <= self->end_us) {
        if (feed->is_reordered)
            index = reordered_index(partition, index);
        const sim_change *record = &partition->changes[index];
        /* Only a resume token that is not ours points into the middle of a record. */
        if (index + record->mod_count > partition->change_count)
            return FEED_END;
        rows_write_data(values, self->rows, record);
        feed->cursor += record->mod_count;
        feed->position_us = record->commit_us;
        return FEED_DATA;
    }
    if (partition->end_us != NEVER && partition->end_us <= self->end_us)
        return self->history->partitions.is_mutable ? next_end(self, values)
                                                    : next_children(self, values);
    int64_t now_us = clock_now();
    int64_t next_event_us = history_next_event_us(self->history);
    feed->position_us = now_us < next_event_us ? now_us : next_event_us - 1;
    return FEED_CAUGHT_UP;
}

static void destroy(sim_feed *feed) {
    if (((history_feed *)feed)->partition != NULL)
        LIST_REMOVE(&feed->observer, link);
    free(feed);
}

bool feed_reject_token(sim_status *status, sim_slice token) {
    return status_fail(status, CODE_INVALID_ARGUMENT,
                       "Specified partition_token is invalid, as it does not belong to the Change "
                       "Stream associated with the TVF. Received partition_token: %.*s.",
                       SLICE_ARGS(token));
}

static bool check_partition(const sim_partition *partition, const sim_arguments *arguments,
                            sim_status *status) {
    if (partition == NULL)
        return feed_reject_token(status, arguments->token);
    if (arguments->start.us >= partition->start_us &&
        timestamp_ceiling(arguments->start) <= partition->end_us)
        return true;
    int64_t last_us = partition->end_us != NEVER ? partition->end_us : clock_now();
    return status_fail(status, CODE_OUT_OF_RANGE,
                       "Specified start_timestamp is invalid for the partition. Please specify a "
                       "start_timestamp within %s and %s. Received start_timestamp: %s.",
                       timestamp_text(timestamp_at(partition->start_us)).text,
                       timestamp_text(timestamp_at(last_us)).text,
                       timestamp_text(arguments->start).text);
}

sim_feed *history_feed_open(const sim_history *history, const sim_rows *rows,
                            const sim_arguments *arguments, sim_status *status) {
    sim_partition *partition = partitions_find(&history->partitions, arguments->token);
    if (partition != NULL && !is_in_placement(rows, partition, arguments->placement)) {
        status_fail(status, CODE_INVALID_ARGUMENT,
                    "Partition token %s does not belong to the placement TVF.", partition->token);
        return NULL;
    }
    if (arguments->token.data != NULL && !check_partition(partition, arguments, status))
        return NULL;
    history_feed *self = allocate(1, sizeof *self);
    *self = (history_feed){
        .feed = {.next = partition ? next_in_partition : next_initial,
                 .destroy = destroy,
                 .position_us = timestamp_ceiling(arguments->start)},
        .history = history,
        .rows = rows,
        .partition = partition,
        .start = arguments->start,
        .end_us = arguments->end.us,
        .placement = arguments->placement,
    };
    if (partition != NULL) {
        uint64_t event = 0;
        while (event < partition->event_count &&
               partition->events[event].at_us < self->feed.position_us)
            event++;
        self->feed.cursor =
            event << EVENT_SHIFT | partition_seek(partition, self->feed.position_us);
        self->feed.partition = partition->number;
        LIST_INSERT_HEAD(&partition->observers, &self->feed.observer, link);
    }
    return &self->feed;
}
