#include "stream_model.h"

#include <stdio.h>

#include "model/change.h"
#include "support.h"

static size_t add_partition(model_stream *stream, size_t key, sl_time time) {
    model_partition *added = &stream->partitions[stream->partition_count];
    *added =
        (model_partition){.first_key = key, .end_key = key + 1, .start = time, .end = SL_TIME_MAX};
    snprintf(added->token, sizeof added->token, "p%d", (uint8_t)stream->partition_count);
    return stream->partition_count++;
}

/* Gives the keys to new partitions, cut at random. Any that had them end there. */
static void repartition(model_stream *stream, size_t *owners, size_t first_key, size_t end_key,
                        sl_time time) {
    model_partition *child = NULL;
    for (size_t key = first_key; key < end_key; key++) {
        if (child == NULL || one_in(2))
            child = &stream->partitions[add_partition(stream, key, time)];
        size_t index = stream->partition_count - 1;
        model_partition *parent = &stream->partitions[owners[key]];
        if (owners[key] != 0 && (key == child->first_key || key == parent->first_key)) {
            parent->end = time;
            *SL_PUSH(&parent->children) = index;
            *SL_PUSH(&child->parents) = owners[key];
        }
        child->end_key = key + 1;
        owners[key] = index;
    }
}

/* A split, merge, succession or any mixture. A partition that began just now gets no length. */
static void change_partitions(model_stream *stream, size_t *owners, sl_time time) {
    const model_partition *first = &stream->partitions[owners[random_below(stream->key_count)]];
    size_t end_key = first->end_key;
    while (end_key < stream->key_count && one_in(3))
        end_key = stream->partitions[owners[end_key]].end_key;
    if (stream->partition_count + MAX_KEYS <= MAX_PARTITIONS)
        repartition(stream, owners, first->first_key, end_key, time);
}

/* Transaction ids and sequences recur, as only the two together with the time are unique. */
static void add_records(model_stream *stream, const size_t *owners, size_t *ranks, sl_time time,
                        int round) {
    for (int i = 6 * round; i < 6 * round + 6 && stream->record_count < MAX_RECORDS && !one_in(3);
         i++) {
        size_t key = random_below(stream->key_count);
        if (!model_table_is_watched(&stream->tables[model_stream_table_of(stream, key)], time))
            continue;
        bool deletes = model_stream_row(stream, key, time).exists && one_in(3);
        char transaction = (char)('a' + i / 2), sequence = (char)('0' + i % 2);
        stream->records[stream->record_count++] = (model_record){
            .time = time,
            .key = key,
            .partition = owners[key],
            .events_before = stream->event_count,
            .rank = time >= stream->start ? ranks[key]++ : 0,
            .deletes = deletes,
            .identity = sl_change_identity((sl_bytes){&transaction, 1}, (sl_bytes){&sequence, 1})};
    }
}

static void add_event(model_stream *stream, model_event event) {
    stream->events[stream->event_count++] = event;
}

/* Nothing tells two moves apart that have the same source, destination and time. */
static bool has_moved(const model_stream *stream, size_t from, size_t to, sl_time time) {
    for (size_t i = stream->event_count; i > 0 && stream->events[i - 1].time == time; i--)
        if (stream->events[i - 1].partition == from && stream->events[i - 1].destination == to)
            return true;
    return false;
}

static void end_some_idle_partitions(model_stream *stream, const size_t *owners, sl_time time) {
    for (size_t i = 1; i < stream->partition_count; i++) {
        bool is_idle = stream->partitions[i].end == SL_TIME_MAX;
        for (size_t key = 0; key < stream->key_count; key++)
            is_idle &= owners[key] != i;
        if (is_idle && !one_in(4))
            stream->partitions[i].end = time;
    }
}

/* A key goes to a new partition, or to another key's, or two keys trade places. The move-in may
 * also name a partition that ended earlier. */
static void move_key(model_stream *stream, size_t *owners, sl_time time, bool names_bygone) {
    if (stream->event_count + 4 > MAX_EVENTS || stream->partition_count == MAX_PARTITIONS)
        return;
    size_t key = random_below(stream->key_count), other_key = random_below(stream->key_count);
    size_t from = owners[key], to = owners[other_key];
    bool swaps = one_in(3) && !names_bygone;
    if (from == to || one_in(4)) {
        size_t witness = to;
        to = add_partition(stream, key, time);
        add_event(stream, (model_event){.time = time, .partition = from, .announced = to});
        if (one_in(2))
            add_event(stream, (model_event){.time = time, .partition = witness, .announced = to});
        swaps = false;
    }
    if (has_moved(stream, from, to, time) || (swaps && has_moved(stream, to, from, time)))
        return;
    size_t bygone = 1 + random_below(stream->partition_count - 1);
    if (!names_bygone || stream->partitions[bygone].end >= time)
        bygone = 0;
    add_event(stream, (model_event){time, from, .destination = to, .sources = {swaps ? to : 0}});
    add_event(stream,
              (model_event){time, to, .destination = swaps ? from : 0, .sources = {from, bygone}});
    owners[key] = to;
    if (swaps)
        owners[other_key] = from;
    end_some_idle_partitions(stream, owners, time);
}

/* Records come both before and after the moves of their time, unless `moves_first`. */
static void add_mutable_instant(model_stream *stream, size_t *owners, size_t *ranks, sl_time time,
                                size_t calm, bool moves_first) {
    for (int round = 0; round < 3 && !moves_first && one_in(calm); round++) {
        add_records(stream, owners, ranks, time, round + 1);
        move_key(stream, owners, time, false);
    }
    while (one_in(calm))
        move_key(stream, owners, time, false);
    if (one_in(8))
        move_key(stream, owners, time, true);
}

/* The first table has about half of the keys. The last may come or go. */
static void make_tables(model_stream *stream) {
    for (size_t key = 0; key < stream->key_count; key++)
        stream->tables[one_in(3) ? 0 : random_below(TABLE_COUNT)].keys |= 1u << key;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        stream->tables[i].dropped = SL_TIME_MAX;
    model_table *last = &stream->tables[TABLE_COUNT - 1];
    if (stream->is_live && one_in(2))
        *(one_in(2) ? &last->added : &last->dropped) =
            stream->tick * random_between(1, stream->horizon / stream->tick);
    stream->first_rows = mostly_ones();
}

void model_stream_generate(model_stream *stream, bool is_mutable, bool is_live) {
    *stream = (model_stream){.is_mutable = is_mutable,
                             .tick = is_live ? SL_MILLISECOND : 1,
                             .is_live = is_live,
                             .has_snapshot = is_live && one_in(2),
                             .partition_count = 1};
    stream->key_count = is_live && one_in(2) ? MAX_KEYS : 1 + random_below(MAX_KEYS);
    sl_time first_tick = stream->tick * random_between(is_live, 3);
    stream->start = first_tick + stream->has_snapshot;
    stream->horizon = stream->tick * (is_live ? random_between(16, 48) : random_between(4, 24));
    stream->now = is_live ? first_tick : 2 * stream->horizon;
    make_tables(stream);
    size_t owners[MAX_KEYS] = {0}, ranks[MAX_KEYS] = {0}, calm = 2 + random_below(is_live ? 8 : 4);
    repartition(stream, owners, 0, stream->key_count, 0);
    /* The initial query may leave out those that end at its very start, if they have no records
     * then. */
    bool names_ending = is_mutable && one_in(2);
    for (sl_time time = 0; time < stream->horizon; time += stream->tick) {
        if (is_mutable)
            add_mutable_instant(stream, owners, ranks, time, calm,
                                time == stream->start && !names_ending);
        while (!is_mutable && one_in(calm))
            change_partitions(stream, owners, time);
        add_records(stream, owners, ranks, time, 0);
    }
    model_partition *root = &stream->partitions[0];
    root->start = root->end = stream->start;
    for (size_t i = 1; i < stream->partition_count; i++)
        if (stream->partitions[i].start <= root->end &&
            root->end - names_ending < stream->partitions[i].end)
            *SL_PUSH(&root->children) = i;
}

void model_stream_free(model_stream *stream) {
    for (size_t i = 0; i < stream->partition_count; i++) {
        free(stream->partitions[i].parents.items);
        free(stream->partitions[i].children.items);
    }
}

const model_partition *model_stream_find(const model_stream *stream, const char *token) {
    for (size_t i = 0; i < stream->partition_count; i++)
        if (strcmp(stream->partitions[i].token, token) == 0)
            return &stream->partitions[i];
    fail_with("there is no partition %s", token);
}

size_t model_stream_table_of(const model_stream *stream, size_t key) {
    size_t table = 0;
    while (!(stream->tables[table].keys >> key & 1))
        table++;
    return table;
}

model_row model_stream_row(const model_stream *stream, size_t key, sl_time time) {
    model_row row = {.exists = stream->first_rows >> key & 1};
    for (size_t i = 0; i < stream->record_count && stream->records[i].time <= time; i++) {
        const model_record *record = &stream->records[i];
        if (record->key == key)
            row = (model_row){row.version + (record->time >= stream->start), !record->deletes};
    }
    return row;
}

model_query model_query_begin(const model_stream *stream, const model_partition *partition,
                              sl_time start, sl_time end) {
    require(start >= partition->start && start <= partition->end && start <= end,
            "a query of %s starts at %d, outside its life or after the end", partition->token,
            (int)start);
    return (model_query){.stream = stream, .partition = partition, .reached = start, .end = end};
}

static const model_record *pick_record(const model_query *query) {
    const model_stream *stream = query->stream;
    const model_record *picked = NULL;
    bool key_seen[MAX_KEYS] = {0};
    for (size_t i = 0, candidates = 0; i < stream->record_count; i++) {
        const model_record *record = &stream->records[i];
        if (record->time > (picked != NULL ? picked->time : query->end))
            break;
        if (&stream->partitions[record->partition] != query->partition || query->sent[i] ||
            record->time < query->reached || record->events_before > query->next_event ||
            key_seen[record->key])
            continue;
        key_seen[record->key] = true;
        if (one_in(++candidates))
            picked = record;
    }
    return picked;
}

static model_reply next_children(model_query *query) {
    const model_partition *all = query->stream->partitions, *partition = query->partition;
    model_reply reply = {.kind = REPLY_CHILDREN, .time = partition->end};
    do {
        const model_partition *child = &all[partition->children.items[query->children_sent++]];
        sl_child *announced = sl_children_add(&reply.children, sl_text(child->token));
        SL_FOR_EACH (parent, &child->parents)
            sl_string_list_add(&announced->parents, sl_text(all[*parent].token));
    } while (query->children_sent < partition->children.count && one_in(2));
    return reply;
}

/* NULL if there is none up to the query's end. */
static const model_event *find_next_event(model_query *query) {
    const model_stream *stream = query->stream;
    for (; query->next_event < stream->event_count; query->next_event++) {
        const model_event *event = &stream->events[query->next_event];
        if (&stream->partitions[event->partition] == query->partition &&
            event->time >= query->reached)
            return event->time <= query->end ? event : NULL;
    }
    return NULL;
}

static model_reply heartbeat(model_query *query, sl_time quiet_until) {
    const model_stream *stream = query->stream;
    sl_time time = stream->is_live && one_in(2)
                       ? quiet_until
                       : random_between(query->reached, SL_MAX(quiet_until, query->reached));
    query->reached = SL_MAX(query->reached, time - time % stream->tick);
    return (model_reply){.kind = REPLY_HEARTBEAT, .time = query->reached};
}

model_reply model_query_next(model_query *query) {
    const model_stream *stream = query->stream;
    const model_partition *partition = query->partition;
    const model_event *event = find_next_event(query);
    const model_record *record = pick_record(query);
    sl_time next = record != NULL ? record->time : event != NULL ? event->time : partition->end;
    bool must_wait = SL_MIN(next, query->end) > (stream->is_live ? stream->now : SL_TIME_MAX - 1);

    sl_time quiet_until = SL_MIN(next - 1, query->end);
    quiet_until = SL_MIN(quiet_until, stream->is_live ? stream->now : stream->horizon + 1);
    if (must_wait || (quiet_until >= query->reached && query->children_sent == 0 && one_in(3)))
        return heartbeat(query, quiet_until);
    if (record != NULL) {
        query->sent[record - stream->records] = true;
        query->reached = record->time;
        return (model_reply){.kind = REPLY_RECORD, .time = record->time, .record = record};
    }
    if (event != NULL) {
        query->next_event++;
        query->reached = event->time;
        return (model_reply){.kind = REPLY_EVENT, .time = event->time, .event = event};
    }
    if (partition->end <= query->end && query->children_sent < partition->children.count)
        return next_children(query);
    if (partition->end <= query->end && partition->children.count == 0 && !query->end_sent) {
        query->end_sent = true;
        return (model_reply){.kind = REPLY_END, .time = partition->end};
    }
    return (model_reply){.kind = REPLY_OK};
}
