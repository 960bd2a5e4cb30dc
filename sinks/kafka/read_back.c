#include "read_back.h"

#include <inttypes.h>

#include "log_reader.h"
#include "messages.h"
#include "schema_lookup.h"
#include "topic_list.h"

typedef struct reading {
    const kafka_context *context;
    kafka_client *uncommitted, *committed; /* Only the first sees past an open transaction. */
    sl_string_list topics;                 /* Each once, since tables can share one. */

    sl_visitor *visit; /* For read_back. */
    void *state;

    const sl_delivered_reader *reader; /* For read_delivered. */
    schema_lookup schemas;
    const char *table; /* For a record without headers. Empty if its topic is shared. */
    bool is_compacted;
} reading;

static void reading_free(reading *self) {
    schema_lookup_free(&self->schemas);
    client_free(&self->uncommitted);
    client_free(&self->committed);
    sl_string_list_free(&self->topics);
}

/* Fills `owners`, which has room for each table, with each topic's only table, or with "". */
static sl_status add_table_topics(reading *self, sl_strings tables, const char **owners,
                                  sl_error *err) {
    for (size_t i = 0; i < tables.count; i++) {
        SL_AUTO_FREE char *name = NULL;
        SL_TRY(names_route(self->context, sl_text(tables.items[i]), &name, err));
        size_t place = 0;
        while (place < self->topics.count && strcmp(self->topics.items[place], name) != 0)
            place++;
        bool is_own =
            place == self->topics.count && strstr(self->context->topic, "{table}") != NULL;
        if (owners != NULL)
            owners[place] = is_own ? tables.items[i] : "";
        if (place == self->topics.count)
            sl_string_list_add(&self->topics, sl_text(name));
    }
    return SL_OK;
}

static sl_status add_event_topics(reading *self, sl_error *err) {
    kafka_client *client = self->uncommitted;
    sl_kafka_topic_info info = {0};
    SL_TRY(sl_kafka_admin_find(&client->kafka, self->context->config->checkpoint_topic,
                               client_deadline(client), &info, err));
    SL_AUTO(topic_list_free) topic_list list = {0};
    if (info.exists)
        SL_TRY(topic_list_read(&list, client, err));
    SL_FOR_EACH (topic, &list.all)
        sl_string_list_add(&self->topics, sl_text((*topic)->name));
    return SL_OK;
}

static sl_status open_clients(reading *self, sl_error *err) {
    SL_TRY(client_open(self->context, ROLE_UNCOMMITTED_READER, &self->uncommitted, err));
    return client_open(self->context, ROLE_COMMITTED_READER, &self->committed, err);
}

static sl_status read_topic(reading *self, const char *topic, message_visitor visitor,
                            sl_error *err) {
    if (log_reader_read_topic(self->committed, self->uncommitted, topic, visitor, err) != SL_OK)
        return sl_wrap(err, "read topic %s", topic);
    return SL_OK;
}

static bool is_stamp(const rd_kafka_message_t *message) {
    return message->key == NULL && sl_bytes_start_with(log_reader_header(message, STAMP_HEADER, ""),
                                                       SL_LITERAL(STAMP_PREFIX));
}

static sl_status visit_value(void *context, const rd_kafka_message_t *message, sl_error *err) {
    (void)err;
    const reading *self = context;
    if (message->payload != NULL && !is_stamp(message))
        self->visit(self->state, (sl_bytes){message->payload, message->len});
    return SL_OK;
}

sl_status read_back(const kafka_context *context, sl_strings tables, sl_visitor *visit, void *state,
                    sl_error *err) {
    SL_AUTO(reading_free) reading self = {.context = context, .visit = visit, .state = state};
    SL_TRY(open_clients(&self, err));
    SL_TRY(context->rules.has_routes ? add_event_topics(&self, err)
                                     : add_table_topics(&self, tables, NULL, err));
    SL_FOR_EACH (topic, &self.topics)
        SL_TRY(read_topic(&self, *topic, (message_visitor){visit_value, &self}, err));
    return SL_OK;
}

static sl_status give(reading *self, const rd_kafka_message_t *message, sl_error *err) {
    sl_delivered found = {.size = sizeof found,
                          .table = log_reader_header(message, "table", self->table),
                          .values = {message->payload, message->len},
                          .id = log_reader_header(message, "id", ""),
                          .key = {message->key, message->key_len},
                          .compacted_log =
                              self->is_compacted ? (uint32_t)message->partition + 1 : 0};
    bool is_key_framed, is_value_framed;
    SL_TRY(
        schema_lookup_unframe(&self->schemas, &found.key, &found.key_schema, &is_key_framed, err));
    SL_TRY(
        schema_lookup_unframe(&self->schemas, &found.values, &found.schema, &is_value_framed, err));
    found.encoding = is_key_framed || is_value_framed ? SL_ENCODING_AVRO : SL_ENCODING_JSON;
    return self->reader->take(self->reader->state, &found, err);
}

static sl_status visit_record(void *context, const rd_kafka_message_t *message, sl_error *err) {
    if (!is_stamp(message) && give(context, message, err) != SL_OK)
        return sl_wrap(err, "partition %" PRId32 ", offset %" PRId64, message->partition,
                       message->offset);
    return SL_OK;
}

/* Where the account may not see a topic's settings, topic_config is the best guess. */
static sl_status learn_policy(reading *self, const char *topic, sl_error *err) {
    kafka_client *client = self->uncommitted;
    sl_kafka_topic_info info = {0};
    topic_facts facts = {0};
    SL_TRY(sl_kafka_admin_find(&client->kafka, topic, client_deadline(client), &info, err));
    if (info.exists)
        SL_TRY(admin_describe(client, (sl_strings){&topic, 1}, &facts, err));
    const char *planned = config_cleanup_policy(self->context->config);
    if (facts.cleanup_policy[0] == '\0' && planned != NULL)
        topic_facts_add(&facts, "cleanup.policy", planned);
    bool is_unknown =
        info.exists && facts.cleanup_policy[0] == '\0' && self->context->rules.keys_name_rows;
    if (is_unknown)
        self->context->host->log(self->context->host_context, SL_LOG_WARN,
                                 "the account may not see whether topic %s is compacted, so it "
                                 "counts as compacted. Give the account DescribeConfigs on it, or "
                                 "state its cleanup.policy in topic_config",
                                 topic);
    self->is_compacted = is_unknown || topic_rules_is_compacted(&facts);
    return SL_OK;
}

sl_status read_delivered(const kafka_context *context, sl_strings tables,
                         const sl_delivered_reader *reader, sl_error *err) {
    if (context->rules.has_events)
        return sl_fail(err, SL_FATAL,
                       "its events are not their table's rows, so they cannot be compared with "
                       "them. Verify another sink");
    SL_AUTO(reading_free) reading self = {.context = context, .reader = reader};
    SL_AUTO_FREE const char **owners = sl_alloc(tables.count * sizeof *owners);
    SL_TRY(add_table_topics(&self, tables, owners, err));
    SL_TRY(open_clients(&self, err));
    self.schemas.client = self.uncommitted;
    SL_TRY(admin_connect(self.uncommitted, err));
    for (size_t i = 0; i < self.topics.count; i++) {
        const char *topic = self.topics.items[i];
        self.table = owners[i];
        SL_TRY(learn_policy(&self, topic, err));
        SL_TRY(read_topic(&self, topic, (message_visitor){visit_record, &self}, err));
    }
    return SL_OK;
}
