#include "latest_schema.h"

#define MARK "spanline.latest"

subject_version subject_version_read(const json_t *answer) {
    const char *text = json_string_value(json_object_get(answer, "schema"));
    subject_version version = {.schema = text != NULL ? json_loads(text, 0, NULL) : NULL,
                               .id = json_integer_value(json_object_get(answer, "id")),
                               .number = json_integer_value(json_object_get(answer, "version"))};
    version.marked_micros =
        json_integer_value(json_object_get(json_object_get(version.schema, MARK), "commit_micros"));
    json_object_del(version.schema, MARK);
    return version;
}

void subject_version_free(subject_version *version) {
    json_decref(version->schema);
    *version = (subject_version){0};
}

bool latest_schema_needs_copy(latest_schema *latest, const subject_version *found,
                              const version_facts *facts, int64_t now_micros) {
    bool has_outlived_it = latest->stranger_micros != 0 && found->id == latest->stranger_id &&
                           latest->newest_micros > latest->stranger_micros;
    latest->is_due = false;
    latest->stranger_micros = 0;
    /* Another table that shares the subject has as much right to its latest version. */
    if (facts->is_newest || !facts->is_of_this_table)
        return false;
    if (has_outlived_it || (facts->was_seen && found->marked_micros < latest->newest_micros))
        return true;
    latest->stranger_id = found->id;
    latest->stranger_micros = now_micros;
    return false;
}

char *latest_schema_copy(const json_t *schema, const subject_version *found,
                         int64_t commit_micros) {
    json_auto_t *copy = json_deep_copy(schema);
    json_object_set_new(copy, MARK,
                        json_pack("{s:I,s:I}", "follows_version", (json_int_t)found->number,
                                  "commit_micros", (json_int_t)commit_micros));
    return json_dumps(copy, JSON_COMPACT);
}
