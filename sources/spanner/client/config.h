/* The settings that every Spanner source has: which database, and how to reach it. */
#pragma once

#include "model/source.h"
#include "spanner/client/replicas.h"

typedef struct sl_spanner_config {
    const char *database, *endpoint, *ca_file, *client_certificate, *client_key;
    bool google_auth;
    const char *credentials, *credentials_json, *role;
    sl_replica_config replicas;
    int32_t priority; /* Index into sl_spanner_priorities. */
    int64_t session_lifetime_ms;
} sl_spanner_config;

extern const char *const sl_spanner_priorities[];

/* The rows of an option table whose struct starts with an sl_spanner_config, and their number. */
enum { SL_SPANNER_OPTION_COUNT = 14 };
/* clang-format off */
#define SL_SPANNER_OPTIONS                                                                         \
    {.name = "database", .type = SL_OPTION_STRING, .flags = SL_OPTION_REQUIRED,                    \
     .offset = offsetof(sl_spanner_config, database),                                              \
     .help = "The database, as projects/P/instances/I/databases/D."},                              \
    {.name = "endpoint", .type = SL_OPTION_STRING,                                                 \
     .flags = SL_OPTION_ADDRESS | SL_OPTION_GOOGLE_ENDPOINT,                                       \
     .offset = offsetof(sl_spanner_config, endpoint),                                              \
     .help = "host:port, reached over TLS. By default spanner.googleapis.com:443. "                \
             "SPANNER_EMULATOR_HOST takes its place, without TLS."},                               \
    {.name = "ca_file", .type = SL_OPTION_PATH, .offset = offsetof(sl_spanner_config, ca_file),    \
     .help = "PEM certificates to trust in place of the system's."},                               \
    {.name = "client_certificate", .type = SL_OPTION_PATH,                                         \
     .offset = offsetof(sl_spanner_config, client_certificate),                                    \
     .help = "A PEM certificate to show the server, followed by any intermediate ones."},          \
    {.name = "client_key", .type = SL_OPTION_PATH,                                                 \
     .offset = offsetof(sl_spanner_config, client_key),                                            \
     .help = "That certificate's private key, as unencrypted PEM."},                               \
    {.name = "google_auth", .type = SL_OPTION_BOOL, .fallback = "true",                            \
     .offset = offsetof(sl_spanner_config, google_auth),                                           \
     .help = "Send Google tokens. False for a server that takes none, such as Spanner Omni."},     \
    {.name = "credentials", .type = SL_OPTION_PATH,                                                \
     .offset = offsetof(sl_spanner_config, credentials),                                           \
     .help = "A Google credentials file. By default, Application Default Credentials."},           \
    {.name = "credentials_json", .type = SL_OPTION_STRING, .flags = SL_OPTION_SECRET,              \
     .offset = offsetof(sl_spanner_config, credentials_json),                                      \
     .help = "What such a file holds, as it is or in base64, in place of credentials."},           \
    {.name = "role", .type = SL_OPTION_STRING, .offset = offsetof(sl_spanner_config, role),        \
     .help = "The database role to read as, under fine-grained access control."},                  \
    {.name = "priority", .type = SL_OPTION_CHOICE, .choices = sl_spanner_priorities,               \
     .fallback = "high", .offset = offsetof(sl_spanner_config, priority),                          \
     .help = "The priority of the queries within Spanner."},                                       \
    {.name = "replicas", .type = SL_OPTION_LIST,                                                   \
     .offset = offsetof(sl_spanner_config, replicas.included),                                     \
     .help = "Directed reads: the replicas to read from, best first, such as "                     \
             "us-east1, read-only or us-east1:read-only."},                                        \
    {.name = "exclude_replicas", .type = SL_OPTION_LIST,                                           \
     .offset = offsetof(sl_spanner_config, replicas.excluded),                                     \
     .help = "Or the replicas not to read from, such as leader."},                                 \
    {.name = "replica_failover", .type = SL_OPTION_BOOL, .fallback = "true",                       \
     .offset = offsetof(sl_spanner_config, replicas.fails_over),                                   \
     .help = "Whether others may serve reads while all of replicas are down."},                    \
    {.name = "session_lifetime", .type = SL_OPTION_DURATION, .fallback = "7d", .min = "1s",        \
     .max = "21d", .offset = offsetof(sl_spanner_config, session_lifetime_ms),                     \
     .help = "How long a session is used before a new one takes its place."}
/* clang-format on */

SL_MUST_USE sl_status sl_spanner_config_validate(const sl_spanner_config *config,
                                                 sl_setting_error *err);
/* The names in a valid config's database, and no stream. They are kept in *texts. */
sl_source_facts sl_spanner_facts(const sl_spanner_config *config, sl_string_list *texts);
