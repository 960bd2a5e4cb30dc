#include "check.h"

#include "base/json/watermark.h"
#include "error_class.h"
#include "google/iam/v1/iam_policy.pb-c.h"
#include "google/pubsub/v1/pubsub.pb-c.h"
#include "rpc/grpc/blocking.h"
#include "service.h"
#include "topic.h"

enum { CALL_TIMEOUT_MS = 30000 };

typedef struct inquiry {
    pubsub_context context;
    const sl_setup *setup;
    sl_google_service *service;
    sl_blocking_client client;
    const pubsub_topic *topic;

    sl_buffer reply; /* The latest call's. */
    sl_rpc_status status;
} inquiry;

static sl_status keep_reply(void *context, sl_bytes message, sl_error *err) {
    (void)err;
    sl_buffer *reply = context;
    reply->size = 0;
    sl_buffer_add(reply, message);
    return SL_OK;
}

static sl_status call_once(inquiry *self, const char *method, const ProtobufCMessage *message,
                           const char *routing, sl_error *err) {
    SL_TRY(sl_google_service_authorize(self->service, err));
    sl_rpc_request request = sl_google_service_request(self->service, method, message, routing);
    self->reply.size = 0;
    SL_TRY(sl_blocking_call(&self->client, &request, CALL_TIMEOUT_MS, keep_reply, &self->reply,
                            &self->status, err));
    sl_rpc_status_hide_token(&self->status, self->service->token.access_token);
    return SL_OK;
}

/* Fails only if there is no token. */
static sl_status call(inquiry *self, const char *method, const ProtobufCMessage *message,
                      const char *routing, sl_error *err) {
    SL_TRY(call_once(self, method, message, routing, err));
    if (error_class_of(&self->status) != ERROR_CLASS_NEW_TOKEN)
        return SL_OK;
    sl_google_service_reject_token(self->service, self->service->token_number);
    return call_once(self, method, message, routing, err);
}

static sl_status explain(const inquiry *self, sl_error *err) {
    return error_class_explain(&self->status, self->topic, self->service->token.principal, err);
}

static sl_status leave_unchecked(const inquiry *self, const char *what) {
    self->context.host->log(self->context.host_context, SL_LOG_WARN,
                            "topic %s: %s is not checked: %s (%s)", self->topic->name, what,
                            sl_rpc_code_name(self->status.code), self->status.message);
    return SL_OK;
}

static sl_status judge_schema(const inquiry *self, const Google__Pubsub__V1__SchemaSettings *schema,
                              sl_error *err) {
    if (self->topic->has_watermarks)
        return sl_fail(err, SL_FATAL,
                       "topic %s has schema %s; give watermark_topic a topic that has none",
                       self->topic->name, schema->schema);
    if (self->setup->flags & SL_SETUP_EVENTS) /* Only the application knows their encoding. */
        return SL_OK;
    sl_encoding encoding = self->setup->encoding;
    bool takes_binary = schema->encoding == GOOGLE__PUBSUB__V1__ENCODING__BINARY;
    if (takes_binary && encoding == SL_ENCODING_JSON)
        return sl_fail(err, SL_FATAL,
                       "topic %s takes messages of schema %s in binary; set encoding to \"avro\"",
                       self->topic->name, schema->schema);
    if (!takes_binary && encoding == SL_ENCODING_AVRO)
        return sl_fail(err, SL_FATAL,
                       "topic %s takes messages of schema %s in JSON; set the topic's message "
                       "encoding to BINARY",
                       self->topic->name, schema->schema);
    if (!takes_binary)
        self->context.host->log(self->context.host_context, SL_LOG_WARN,
                                "topic %s checks messages against schema %s. An Avro schema with "
                                "unions will refuse them, as they are plain JSON and not Avro's",
                                self->topic->name, schema->schema);
    return SL_OK;
}

static sl_status check_topic(inquiry *self, sl_error *err) {
    Google__Pubsub__V1__GetTopicRequest request = GOOGLE__PUBSUB__V1__GET_TOPIC_REQUEST__INIT;
    request.topic = self->topic->name;
    SL_TRY(call(self, "/google.pubsub.v1.Publisher/GetTopic", &request.base, self->topic->routing,
                err));
    /* Publishing does not need pubsub.topics.get. */
    if (self->status.code == GRPC_STATUS_PERMISSION_DENIED)
        return leave_unchecked(self, "its schema");
    if (self->status.code != GRPC_STATUS_OK)
        return explain(self, err);

    Google__Pubsub__V1__Topic *topic =
        google__pubsub__v1__topic__unpack(NULL, self->reply.size, (uint8_t *)self->reply.data);
    if (topic == NULL)
        return sl_fail(err, SL_FATAL, "topic %s: the reply is not a topic; check the endpoint",
                       self->topic->name);
    sl_status status =
        topic->schema_settings != NULL ? judge_schema(self, topic->schema_settings, err) : SL_OK;
    google__pubsub__v1__topic__free_unpacked(topic, NULL);
    return status;
}

static bool grants_publishing(const sl_buffer *reply) {
    Google__Iam__V1__TestIamPermissionsResponse *granted =
        google__iam__v1__test_iam_permissions_response__unpack(NULL, reply->size,
                                                               (uint8_t *)reply->data);
    bool found = false;
    for (size_t i = 0; granted != NULL && i < granted->n_permissions; i++)
        found |= strcmp(granted->permissions[i], PUBLISH_PERMISSION) == 0;
    google__iam__v1__test_iam_permissions_response__free_unpacked(granted, NULL);
    return found;
}

static sl_status check_permission(inquiry *self, sl_error *err) {
    Google__Iam__V1__TestIamPermissionsRequest request =
        GOOGLE__IAM__V1__TEST_IAM_PERMISSIONS_REQUEST__INIT;
    request.resource = self->topic->name;
    request.permissions = (char *[]){PUBLISH_PERMISSION};
    request.n_permissions = 1;
    SL_AUTO_FREE char *routing = topic_routing("resource", self->topic->name);
    SL_TRY(call(self, "/google.iam.v1.IAMPolicy/TestIamPermissions", &request.base, routing, err));
    /* Google's emulator has no IAM. */
    if (self->status.code == GRPC_STATUS_UNIMPLEMENTED)
        return leave_unchecked(self, "the permission to publish");
    if (self->status.code == GRPC_STATUS_OK && !grants_publishing(&self->reply))
        sl_rpc_status_set(&self->status, GRPC_STATUS_PERMISSION_DENIED,
                          SL_LITERAL("the account may not publish"));
    return self->status.code == GRPC_STATUS_OK ? SL_OK : explain(self, err);
}

static void inquiry_free(inquiry *self) {
    sl_blocking_client_free(&self->client);
    sl_buffer_free(&self->reply);
}

static sl_status inquire(inquiry *self, sl_error *err) {
    SL_TRY(check_topic(self, err));
    return check_permission(self, err);
}

static sl_status check_record_topics(inquiry *self, topic_set *topics, sl_error *err) {
    if (topic_pattern_has_route(topics->pattern)) {
        self->context.host->log(self->context.host_context, SL_LOG_WARN,
                                "the topics %s are not checked, since only the events tell their "
                                "routes. Create one for each route",
                                topics->pattern);
        return SL_OK;
    }
    static const char *const any_table[] = {"any"};
    sl_strings tables =
        topic_pattern_has_table(topics->pattern) ? self->setup->tables : (sl_strings){any_table, 1};
    SL_TRY(topic_set_expect(topics, tables, err));
    for (size_t i = 0; i < tables.count; i++) {
        SL_TRY(topic_set_find(topics, sl_text(tables.items[i]), (uint32_t)i, &self->topic, err));
        SL_TRY(inquire(self, err));
    }
    return SL_OK;
}

sl_status pubsub_check(pubsub_context context, const sl_setup *setup, sl_error *err) {
    SL_AUTO(sl_google_service_close) sl_google_service *service = NULL;
    SL_TRY(service_open(context, &service, err));
    SL_TRY(sl_google_service_authorize(service, err));

    /* Each call ends by its timeout at the latest. */
    static const atomic_bool never_interrupted;
    SL_AUTO_FREE char *pattern = topic_pattern_of(context.config);
    SL_AUTO(topic_set_free) topic_set topics = {.pattern = pattern};
    SL_AUTO(inquiry_free) inquiry self = {.context = context, .setup = setup, .service = service};
    self.client = sl_blocking_client_make(&service->endpoint, &never_interrupted);
    SL_TRY(check_record_topics(&self, &topics, err));
    if (context.config->watermark_topic == NULL || !sl_watermark_is_told(setup))
        return SL_OK;
    self.topic = topic_set_add_watermarks(&topics, context.config->watermark_topic);
    return inquire(&self, err);
}
