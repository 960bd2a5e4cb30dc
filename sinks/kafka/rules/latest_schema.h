/* Keeps a subject's latest version the table's newest schema.
 *
 * A registry numbers versions as they come, and does nothing when a schema comes again. But records
 * of an older schema can arrive late, and a table can go back to an earlier schema. The sink then
 * registers a copy of the newest schema, which differs only by a mark: the attribute
 * "spanline.latest", with the number of the version that it follows and a commit time at which the
 * schema held.
 *
 * No I/O. Thread: one user. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

/* A subject's latest version. Owns: the schema, which is NULL if the subject has no version. */
typedef struct subject_version {
    json_t *schema; /* Without its mark. */
    int64_t id, number;
    int64_t marked_micros; /* 0 if it has no mark. */
} subject_version;

/* From the registry's answer, which may be NULL. */
subject_version subject_version_read(const json_t *answer);
void subject_version_free(subject_version *version);

/* What one table's records have shown of its keys or values. Zeroed, it has seen none. */
typedef struct latest_schema {
    const sl_schema *newest;
    int64_t newest_micros;
    bool is_due; /* The registry is to be asked. */
    /* A version that these records have not shown was the latest at this time, so a record that is
     * committed later has a newer schema. 0 if there is no such version. */
    int64_t stranger_micros, stranger_id;
} latest_schema;

/* Takes in a record whose schema the registry has. */
static inline void latest_schema_see(latest_schema *latest, const sl_schema *schema,
                                     int64_t commit_micros) {
    if (latest->newest != NULL && commit_micros <= latest->newest_micros)
        return;
    latest->is_due |= schema != latest->newest ||
                      (latest->stranger_micros != 0 && commit_micros > latest->stranger_micros);
    latest->newest = schema;
    latest->newest_micros = commit_micros;
}

/* How a version stands to a table's records. */
typedef struct version_facts {
    bool is_of_this_table;    /* It has the same full name. */
    bool was_seen, is_newest; /* Some record has had its schema; the newest one has. */
} version_facts;

/* Whether a copy of the newest schema must follow the version that the registry calls the latest.
 * After this, nothing is due. */
bool latest_schema_needs_copy(latest_schema *latest, const subject_version *found,
                              const version_facts *facts, int64_t now_micros);

/* The text of a copy that is to follow `found`. Owns: the caller frees it. */
char *latest_schema_copy(const json_t *schema, const subject_version *found, int64_t commit_micros);
