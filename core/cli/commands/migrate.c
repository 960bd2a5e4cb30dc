/* `spanline migrate debezium` reads a connector from Kafka Connect, and prints the one that takes
 * over from it. */
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

#include "base/json/document.h"
#include "base/text/quantity.h"
#include "base/text/utf8.h"
#include "cli/app/app.h"
#include "cli/commands/commands.h"
#include "cli/migrate/connect_client.h"
#include "cli/migrate/safe_start.h"
#include "config/connect_properties.h"
#include "config/debezium/properties.h"
#include "config/spec_writer.h"
#include "engine/connectors/config_dialect.h"
#include "engine/recovery/startup.h"
#include "spanner/stream/partition_list.h"

#define START_PROPERTY "gcp.spanner.start.time"

enum { FILE_OPERAND, NAME_OPERAND, FIRST_CHANGE };

typedef struct migrate_flags {
    const char *url, *ca_file, *start;
} migrate_flags;

typedef struct migration {
    sl_config *config;
    sl_connect_client connect;
    json_t *properties;
    sl_translation translation;
    sl_connector_spec spec;
    sl_connector_config connector;
    sl_string_list notes; /* Sentences, for standard error and for comments. */
} migration;

static void migration_free(migration *self) {
    sl_string_list_free(&self->notes);
    sl_connector_config_free(&self->connector);
    sl_connector_spec_free(&self->spec);
    sl_translation_free(&self->translation);
    json_decref(self->properties);
    sl_connect_client_close(&self->connect);
}

/* The config -----------------------------------------------------------------------------------*/

static bool remove_matching(json_t *properties, const char *pattern) {
    size_t before = json_object_size(properties);
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(properties, next, name, value) if (fnmatch(pattern, name, 0) == 0)
        json_object_del(properties, name);
    return json_object_size(properties) < before;
}

/* No message repeats a value, which may be a secret. */
static sl_status apply_changes(json_t *properties, sl_strings operands, sl_error *err) {
    for (size_t i = FIRST_CHANGE; i < operands.count; i++) {
        SL_AUTO_FREE char *name = sl_strdup(operands.items[i]);
        char *value = name;
        strsep(&value, "=");
        if (value == NULL || *name == '\0')
            return sl_fail(err, SL_FATAL,
                           "write operand %zu as PROPERTY=VALUE, or PROPERTY= to remove it", i + 1);
        if (*value == '\0' && !remove_matching(properties, name))
            return sl_fail(err, SL_FATAL, "%s: the connector has no such property to remove", name);
        if (*value != '\0' && json_object_set_new(properties, name, json_string(value)) != 0)
            return sl_fail(err, SL_FATAL, "operand %zu is not UTF-8", i + 1);
    }
    return SL_OK;
}

static int complain_of_refusals(json_t *refusals) {
    const char *property;
    json_t *reason;
    json_object_foreach (refusals, property, reason)
        sl_complain(SL_EXIT_USAGE, "%s: %s", property, json_string_value(reason));
    return sl_complain(SL_EXIT_USAGE,
                       "to change a property for this migration alone, add PROPERTY=VALUE to the "
                       "command; PROPERTY= removes it");
}

/* Gives the exit status. */
static int translate(migration *self) {
    if (!sl_is_debezium(self->properties))
        return sl_complain(SL_EXIT_USAGE,
                           "connector.class: only " SL_DEBEZIUM_CLASS
                           " can be migrated, and this is %.200s",
                           sl_member_text(self->properties, "connector.class"));
    sl_translation_setup setup = sl_translation_setup_of(&self->config->worker);
    setup.is_shared = false; /* What has no effect is not printed. */
    self->translation = sl_translate_debezium(self->properties, setup);
    if (json_object_size(self->translation.refusals) > 0)
        return complain_of_refusals(self->translation.refusals);
    sl_error err;
    if (sl_flat_to_spec(self->translation.flat, NULL, &self->spec, &err) != SL_OK ||
        sl_connector_config_make(&self->connector, self->config, &self->spec, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "its config gives a setting that is not valid: %s",
                           err.message);
    return SL_EXIT_DONE;
}

/* Puts a reference to `variable` in the place of a secret that is written out. */
static void withhold(migration *self, sl_settings *settings, const char *name, const char *what,
                     const char *variable) {
    const sl_setting *setting = sl_settings_find(settings, name);
    const char *written = setting != NULL ? setting->values.items[0] : NULL;
    if (written == NULL ||
        (strncmp(written, "${", 2) == 0 && strcspn(written, "}") + 1 == strlen(written)))
        return;
    SL_AUTO_FREE char *reference = sl_format("${env:%s}", variable);
    sl_settings_replace(settings, name, reference);
    *SL_PUSH(&self->notes) = sl_format("%s is not printed. Set %s to it.", what, variable);
}

/* These are the only secrets that a translated config can have. */
static void withhold_secrets(migration *self) {
    withhold(self, &self->spec.source, "credentials_json", "The text of the Google credentials",
             "SPANNER_CREDENTIALS_JSON");
    withhold(self, self->spec.sinks.items, "schema_registry_password", "The registry's password",
             "SCHEMA_REGISTRY_PASSWORD");
}

/* The start ------------------------------------------------------------------------------------*/

static sl_status list_partitions(void *stream, sl_time time, sl_string_list *tokens,
                                 sl_error *err) {
    return sl_stream_partitions_at(stream, time, tokens, err);
}

static sl_status find_safe_start(const migration *self, const sl_debezium_offsets *offsets,
                                 sl_safe_start *safe, sl_error *err) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(sl_startup_free)
    sl_startup startup = {.config = &self->connector, .task_events = &task_events};
    if (sl_startup_open_source(&startup, err) != SL_OK)
        return sl_wrap(err, "the offsets mean something only beside the stream's partitions, so "
                            "run this where Spanner can be read, or use --start");
    sl_safe_start_setup setup = {
        .offsets = offsets,
        .list = sl_stream_orders_partitions(startup.source) ? list_partitions : NULL,
        .context = startup.source};
    if (!sl_time_parse(sl_text(sl_member_text(self->translation.flat, "source.start")),
                       &setup.configured_start))
        setup.configured_start = SL_TIME_MAX;
    SL_TRY(self->connector.source_type->earliest(startup.source, &setup.earliest, err));
    return sl_safe_start_find(&setup, safe, err);
}

static void note_safe_start(migration *self, const sl_debezium_offsets *offsets,
                            sl_safe_start safe) {
    *SL_PUSH(&self->notes) = sl_format(
        safe.repeats_all
            ? "The offsets do not show how far Debezium is, so this starts where it did, at %s."
            : "Debezium has published every change before %s.",
        sl_time_format(safe.start).text);
    if (json_object_size(offsets->by_token) > 0)
        *SL_PUSH(&self->notes) = sl_format(
            "The overlap is %s, up to its newest offset, %s. What it has published of that comes "
            "again.",
            sl_duration_format((offsets->newest - safe.start) / SL_MILLISECOND).text,
            sl_time_format(offsets->newest).text);
    if (strcasecmp(
            sl_member_text(self->properties, "connector.spanner.partition.finishing.afterCommit"),
            "false") == 0)
        *SL_PUSH(&self->notes) = sl_strdup(
            "With partition.finishing.afterCommit=false, a crash of Debezium's may have lost the "
            "end of a partition. Its offsets cannot show that.");
}

static sl_status start_from_offsets(migration *self, sl_error *err) {
    json_auto_t *reply = NULL;
    SL_AUTO(sl_debezium_offsets_free) sl_debezium_offsets offsets = {0};
    sl_safe_start safe;
    if (sl_connect_client_get(&self->connect, "offsets", &reply, err) != SL_OK)
        return sl_wrap(err, "read the offsets, which needs Kafka 3.5 or later, or else --start");
    SL_TRY(sl_debezium_offsets_read(reply, &offsets, err));
    SL_TRY(find_safe_start(self, &offsets, &safe, err));
    sl_settings_replace(&self->spec.source, "start", sl_time_format(safe.start).text);
    note_safe_start(self, &offsets, safe);
    return SL_OK;
}

/* Offsets only advance, so a start that is found beside a running connector stays good. */
static sl_status note_state(migration *self, sl_error *err) {
    json_auto_t *status = NULL;
    SL_TRY(sl_connect_client_get(&self->connect, "status", &status, err));
    if (strcmp(sl_member_text(json_object_get(status, "connector"), "state"), "STOPPED") != 0)
        *SL_PUSH(&self->notes) = sl_strdup(
            "Debezium is not stopped, so the overlap may still grow. Stop it before this connector "
            "starts, or both will write.");
    return SL_OK;
}

/* The command ----------------------------------------------------------------------------------*/

static int print(const migration *self) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    sl_buffer_printf(&text, "# Takes over from Debezium's connector \"%s\".\n",
                     self->connector.name);
    SL_FOR_EACH (note, &self->notes) {
        sl_buffer_printf(&text, "# %s\n", *note);
        fprintf(stderr, "%s\n", *note);
    }
    SL_FOR_EACH (property, &self->translation.idle) {
        sl_buffer_add(&text, SL_LITERAL("# No effect here: "));
        sl_utf8_add_printable(&text, sl_text(*property));
        sl_buffer_add_char(&text, '\n');
    }
    sl_spec_text_add(&text, &self->spec);
    fputs(sl_buffer_text(&text), stdout);
    return SL_EXIT_DONE;
}

static int migrate(const void *untyped, sl_strings operands) {
    const migrate_flags *flags = untyped;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[FILE_OPERAND]))
        return SL_EXIT_USAGE;
    sl_log_configure(SL_LOG_WARN, SL_LOG_TEXT);
    SL_AUTO(migration_free) migration self = {.config = &app.config};
    sl_error err;
    if (sl_connect_client_open(&self.connect, flags->url, flags->ca_file,
                               operands.items[NAME_OPERAND], &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (sl_connect_client_get(&self.connect, "config", &self.properties, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    if (apply_changes(self.properties, operands, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (flags->start != NULL) {
        json_object_set_new(self.properties, START_PROPERTY, sl_json_text(flags->start));
        *SL_PUSH(&self.notes) =
            sl_strdup("The start is that of --start, and was not held against the offsets.");
    }
    int exit_status = translate(&self);
    if (exit_status != SL_EXIT_DONE)
        return exit_status;
    if ((flags->start == NULL && start_from_offsets(&self, &err) != SL_OK) ||
        note_state(&self, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    withhold_secrets(&self);
    return print(&self);
}

static const sl_option migrate_options[] = {
    {.name = "url",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(migrate_flags, url),
     .help = "Kafka Connect's REST API. CONNECT_USER and CONNECT_PASSWORD give an account there."},
    {.name = "ca-file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(migrate_flags, ca_file),
     .help = "The authorities to trust for https, in place of the system's."},
    {.name = "start",
     .offset = offsetof(migrate_flags, start),
     .help = "Begin at this time, or \"earliest\", and read neither the offsets nor Spanner."},
};

static const sl_command debezium_command = {
    .name = "debezium",
    .operands = "FILE NAME [K=V...]",
    .summary = "Print the connector that takes over from Debezium's",
    .description =
        "Reads the Debezium Spanner connector NAME from Kafka Connect, and prints one for the "
        "worker that FILE\nconfigures: the same topics and records, from a time that leaves no "
        "gap. It changes nothing.\nK=V sets one of Debezium's properties first. K= removes it, and "
        "there * stands for any text.",
    SL_FLAGS(migrate_options, migrate_flags),
    .run = migrate,
};

const sl_command sl_migrate_command = {
    .name = "migrate",
    .operands = "COMMAND",
    .summary = "Take over from another program without a gap",
    .description = "Prints a connector that goes on where another program has stopped.",
    .subcommands = (const sl_command *const[]){&debezium_command, NULL},
};
