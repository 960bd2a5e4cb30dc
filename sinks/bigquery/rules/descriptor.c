#include "descriptor.h"

#include <strings.h>

#include "google/cloud/bigquery/storage/v1/storage.pb-c.h"

typedef Google__Protobuf__DescriptorProto message_proto;
typedef Google__Protobuf__FieldDescriptorProto field_proto;

#define LABEL(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__LABEL__LABEL_##name
#define TYPE(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__TYPE__TYPE_##name
#define NESTED_NAME "Columns"

static Google__Protobuf__FieldDescriptorProto__Type protobuf_type(field_kind kind) {
    switch (kind) {
    case FIELD_BOOL:
        return TYPE(BOOL);
    case FIELD_INT64:
    case FIELD_TIMESTAMP:
        return TYPE(INT64);
    case FIELD_DATE:
        return TYPE(INT32);
    case FIELD_FLOAT64:
        return TYPE(DOUBLE);
    case FIELD_BYTES:
        return TYPE(BYTES);
    case FIELD_RECORD:
        return TYPE(MESSAGE);
    default:
        return TYPE(STRING);
    }
}

void descriptor_free(row_descriptor *descriptor) {
    SL_FOR_EACH (field, &descriptor->fields)
        free((char *)field->name);
    free(descriptor->fields.items);
    sl_buffer_free(&descriptor->packed);
}

uint32_t descriptor_number(row_descriptor *descriptor, named_field field) {
    uint32_t index = 0;
    while (index < descriptor->fields.count &&
           strcasecmp(descriptor->fields.items[index].name, field.name) != 0)
        index++;
    if (index == descriptor->fields.count) {
        *SL_PUSH(&descriptor->fields) = (named_field){sl_strdup(field.name), field.type};
        descriptor->packed.size = 0;
    }
    return NUMBER_FIRST_COLUMN + index;
}

static message_proto message_make(const char *name) {
    message_proto message = GOOGLE__PROTOBUF__DESCRIPTOR_PROTO__INIT;
    message.name = (char *)name;
    return message;
}

static void message_free(message_proto *message) {
    for (size_t i = 0; i < message->n_field; i++)
        free(message->field[i]);
    free((void *)message->field);
}

/* Numbers them from `first`. Borrows their names. */
static void add_fields(message_proto *message, const named_field *fields, size_t count,
                       int32_t first) {
    message->field =
        sl_realloc((void *)message->field, (message->n_field + count + 1) * sizeof(field_proto *));
    for (size_t i = 0; i < count; i++) {
        field_proto *added = message->field[message->n_field++] = sl_alloc(sizeof *added);
        google__protobuf__field_descriptor_proto__init(added);
        added->name = (char *)fields[i].name;
        added->has_number = added->has_label = added->has_type = true;
        added->number = first + (int32_t)i;
        added->label = fields[i].type.is_repeated ? LABEL(REPEATED) : LABEL(OPTIONAL);
        added->type = protobuf_type(fields[i].type.kind);
        if (fields[i].type.kind == FIELD_RECORD)
            added->type_name = NESTED_NAME;
    }
}

sl_bytes descriptor_packed(row_descriptor *descriptor) {
    static const named_field cdc_fields[] = {{"_CHANGE_TYPE", {FIELD_STRING, false}},
                                             {"_CHANGE_SEQUENCE_NUMBER", {FIELD_STRING, false}}};
    sl_buffer *packed = &descriptor->packed;
    if (packed->size > 0)
        return sl_buffer_bytes(packed);
    SL_AUTO(message_free) message_proto root = message_make("Change");
    SL_AUTO(message_free) message_proto nested = message_make(NESTED_NAME);
    message_proto *nested_types[] = {&nested};
    if (descriptor->is_changelog) {
        add_fields(&root, changelog_fields, CHANGELOG_FIELD_COUNT, 1);
        root.nested_type = nested_types;
        root.n_nested_type = SL_COUNT(nested_types);
    } else {
        add_fields(&root, cdc_fields, SL_COUNT(cdc_fields), NUMBER_CHANGE_TYPE);
    }
    add_fields(descriptor->is_changelog ? &nested : &root, descriptor->fields.items,
               descriptor->fields.count, NUMBER_FIRST_COLUMN);

    Google__Cloud__Bigquery__Storage__V1__ProtoSchema schema =
        GOOGLE__CLOUD__BIGQUERY__STORAGE__V1__PROTO_SCHEMA__INIT;
    schema.proto_descriptor = &root;
    char *room = sl_buffer_reserve(packed, protobuf_c_message_get_packed_size(&schema.base));
    packed->size = protobuf_c_message_pack(&schema.base, (uint8_t *)room);
    return sl_buffer_bytes(packed);
}
