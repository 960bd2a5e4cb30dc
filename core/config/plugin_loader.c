#include "config/plugin_loader.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <unistd.h>

#include "base/text/suggest.h"

enum { MAX_TYPE_BYTES = 64, MAX_OPTIONS = 1024, MAX_CONFIG_BYTES = 1 << 20 };

/* What every plugin of this major version has. */
#define FIRST_TABLE_SIZE (offsetof(sl_sink_plugin, close) + sizeof(void (*)(void)))
#define FIRST_OPTION_SIZE (offsetof(sl_option, help) + sizeof(char *))

/* Relative to the program, so that an installed tree can be moved. */
static void add_directories(const sl_plugins *plugins, sl_string_list *directories) {
    for (size_t i = 0; i < plugins->search_path.count; i++)
        sl_string_list_add(directories, sl_text(plugins->search_path.items[i]));
    SL_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (program != NULL)
        *SL_PUSH(directories) = sl_format("%s/" SL_PLUGIN_DIR, dirname(dirname(program)));
}

void sl_plugins_list(const sl_plugins *plugins, sl_string_list *types) {
    SL_AUTO(sl_string_list_free) sl_string_list directories = {0};
    add_directories(plugins, &directories);
    SL_FOR_EACH (directory, &directories) {
        struct dirent **files = NULL;
        int count = scandir(*directory, &files, NULL, alphasort);
        for (int i = 0; i < count; i++) {
            char *name = files[i]->d_name, *suffix = strrchr(name, '.');
            if (suffix != NULL && strcmp(suffix, ".so") == 0) {
                *suffix = '\0';
                if (!sl_string_list_has(types, name))
                    sl_string_list_add(types, sl_text(name));
            }
            free(files[i]);
        }
        free(files);
    }
}

/* What keeps the host from using the option safely, or NULL. */
static const char *flaw_of(const sl_option *option, size_t config_size) {
    size_t member_size = sl_option_member_size(option->type), choice_count = 0;
    while (option->choices != NULL && option->choices[choice_count] != NULL)
        choice_count++;
    if (option->name == NULL || option->help == NULL)
        return "lacks a name or a help text";
    if (member_size == 0)
        return "has a type that this spanline does not know";
    if (option->offset > config_size || member_size > config_size - option->offset)
        return "lies outside config_size";
    if ((option->type == SL_OPTION_CHOICE || option->type == SL_OPTION_CHOICES) &&
        choice_count == 0)
        return "has no choices";
    return option->type == SL_OPTION_CHOICES && choice_count > 32 ? "has over 32 choices" : NULL;
}

static sl_status adopt_options(sl_plugin *plugin, sl_error *err) {
    const sl_sink_plugin *table = &plugin->table;
    if (table->option_count > MAX_OPTIONS || table->config_size > MAX_CONFIG_BYTES ||
        (table->option_count > 0 &&
         (table->options == NULL || table->option_size < FIRST_OPTION_SIZE)))
        return sl_fail(err, SL_FATAL,
                       "its option table is not valid; check options, option_count (%d at most), "
                       "option_size and config_size (%d at most)",
                       MAX_OPTIONS, MAX_CONFIG_BYTES);
    sl_option *options = sl_alloc(table->option_count * sizeof *options);
    plugin->options = (sl_option_table){options, table->option_count};
    for (size_t i = 0; i < table->option_count; i++) {
        memcpy(&options[i], (const char *)table->options + i * table->option_size,
               SL_MIN(table->option_size, sizeof *options));
        const char *flaw = flaw_of(&options[i], table->config_size);
        if (flaw != NULL)
            return sl_fail(err, SL_FATAL, "its option number %zu, \"%s\", %s", i + 1,
                           options[i].name != NULL ? options[i].name : "", flaw);
    }
    return SL_OK;
}

static sl_status adopt(sl_plugin *plugin, sl_plugin_entry *entry, const sl_host *host,
                       sl_error *err) {
    SL_ASSERT(host != NULL);
    const sl_sink_plugin *theirs = entry(host);
    if (theirs == NULL)
        return sl_fail(err, SL_FATAL, "it needs a newer spanline");
    if (theirs->abi_major != SL_SINK_ABI_MAJOR)
        return sl_fail(err, SL_FATAL,
                       "it speaks sink ABI %u, and this spanline speaks %u; rebuild it against "
                       "this version's <spanline/sink.h>",
                       theirs->abi_major, SL_SINK_ABI_MAJOR);
    if (theirs->size < FIRST_TABLE_SIZE)
        return sl_fail(err, SL_FATAL,
                       "its table has a size of %u; set it to sizeof(sl_sink_plugin)",
                       theirs->size);
    sl_sink_plugin *ours = &plugin->table;
    memcpy(ours, theirs, SL_MIN(theirs->size, sizeof *ours));
    const char *missing = ours->name == NULL    ? "name"
                          : ours->open == NULL  ? "open"
                          : ours->write == NULL ? "write"
                          : ours->flush == NULL ? "flush"
                          : ours->close == NULL ? "close"
                                                : NULL;
    if (missing != NULL)
        return sl_fail(err, SL_FATAL, "its table lacks %s, which every plugin must have", missing);
    return adopt_options(plugin, err);
}

static void free_plugin(sl_plugin *plugin) {
    free((sl_option *)plugin->options.options);
    free(plugin->path);
    free(plugin);
}

/* The loader's text starts with the file at fault, which is the plugin or a library of its. */
static sl_status fail_loading(const char *path, const char *text, sl_error *err) {
    SL_AUTO_FREE char *prefix = sl_format("%s: ", path);
    bool is_own = sl_bytes_start_with(sl_text(text), sl_text(prefix));
    const char *advice = "it must be a shared object that was built for this machine";
    if (strstr(text, "undefined symbol") != NULL)
        advice = "link it with the library that has this symbol, since spanline lends none";
    else if (!is_own)
        advice = "install this library, which it needs, or add its directory to LD_LIBRARY_PATH";
    return sl_fail(err, SL_FATAL, "%s; %s", is_own ? text + strlen(prefix) : text, advice);
}

static sl_status load(sl_plugin *plugin, const char *type, const sl_host *host, sl_error *err) {
    void *library = dlopen(plugin->path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        return fail_loading(plugin->path, dlerror(), err);
    sl_plugin_entry *entry = (sl_plugin_entry *)dlsym(library, "sl_sink_entry");
    if (entry == NULL)
        return sl_fail(
            err, SL_FATAL,
            "it does not export sl_sink_entry; define that as <spanline/sink.h> declares it");
    SL_TRY(adopt(plugin, entry, host, err));
    if (strcmp(plugin->table.name, type) != 0)
        return sl_fail(err, SL_FATAL, "it calls itself \"%s\"; name the file after that",
                       plugin->table.name);
    return SL_OK;
}

static bool is_type_name(const char *type) {
    size_t length = 0;
    while (isalnum((unsigned char)type[length]) || type[length] == '-' || type[length] == '_')
        length++;
    return type[length] == '\0' && length <= MAX_TYPE_BYTES;
}

static sl_status find_file(const sl_plugins *plugins, const char *type, char **path,
                           sl_error *err) {
    if (!is_type_name(type))
        return sl_fail(err, SL_FATAL,
                       "write a plugin's name, such as \"file\", and put its directory in "
                       "worker.plugin_path");
    SL_AUTO(sl_string_list_free) sl_string_list directories = {0};
    SL_AUTO(sl_buffer_free) sl_buffer searched = {0};
    add_directories(plugins, &directories);
    SL_FOR_EACH (directory, &directories) {
        *path = sl_format("%s/%s.so", *directory, type);
        if (access(*path, F_OK) == 0)
            return SL_OK;
        free(*path);
        sl_buffer_printf(&searched, "%s%s", searched.size > 0 ? " or " : "", *directory);
    }
    SL_AUTO(sl_string_list_free) sl_string_list types = {0};
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = type};
    sl_plugins_list(plugins, &types);
    SL_FOR_EACH (known, &types)
        sl_suggestion_offer(&suggestion, *known);
    return sl_fail(err, SL_FATAL,
                   "there is no plugin %s.so in %s (worker.plugin_path adds directories); %s", type,
                   sl_buffer_text(&searched), sl_suggestion_hint(&suggestion));
}

/* Guards sl_plugins.loaded. It is never held during I/O, since status requests take it. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
/* Keeps two threads from calling one plugin's entry point. Only a thread that loads takes it. */
static pthread_mutex_t load_mutex = PTHREAD_MUTEX_INITIALIZER;

static const sl_plugin *find_loaded(const sl_plugins *plugins, const char *type) {
    const sl_plugin *found = NULL;
    pthread_mutex_lock(&list_mutex);
    SL_FOR_EACH (loaded, &plugins->loaded)
        if (found == NULL && strcmp((*loaded)->table.name, type) == 0)
            found = *loaded;
    pthread_mutex_unlock(&list_mutex);
    return found;
}

static sl_status add_from_file(sl_plugins *plugins, const char *type, const char *path,
                               const sl_plugin **out, sl_error *err) {
    sl_plugin *plugin = sl_alloc(sizeof *plugin);
    plugin->path = sl_strdup(path);
    if (load(plugin, type, plugins->host, err) != SL_OK) {
        free_plugin(plugin);
        return sl_wrap(err, "load plugin %s", path);
    }
    pthread_mutex_lock(&list_mutex);
    *out = *SL_PUSH(&plugins->loaded) = plugin;
    pthread_mutex_unlock(&list_mutex);
    return SL_OK;
}

static sl_status find_or_load(sl_plugins *plugins, const char *type, const sl_plugin **out,
                              sl_error *err) {
    if ((*out = find_loaded(plugins, type)) != NULL)
        return SL_OK;
    char *path = NULL;
    SL_TRY(find_file(plugins, type, &path, err));
    pthread_mutex_lock(&load_mutex);
    *out = find_loaded(plugins, type); /* Another thread may have loaded it meanwhile. */
    sl_status status = *out != NULL ? SL_OK : add_from_file(plugins, type, path, out, err);
    pthread_mutex_unlock(&load_mutex);
    free(path);
    return status;
}

/* A type may be written in any letter case, but a file's name has only one. */
static bool find_in_lower_case(sl_plugins *plugins, const char *type, const sl_plugin **out) {
    SL_AUTO_FREE char *lower = sl_strdup(type);
    for (char *at = lower; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    sl_error ignored;
    return strcmp(lower, type) != 0 && find_or_load(plugins, lower, out, &ignored) == SL_OK;
}

sl_status sl_plugins_get(sl_plugins *plugins, const char *type, const sl_plugin **out,
                         sl_error *err) {
    sl_status status = find_or_load(plugins, type, out, err);
    return status == SL_OK || find_in_lower_case(plugins, type, out) ? SL_OK : status;
}

sl_status sl_plugin_validate(const sl_plugin *plugin, const sl_setup *setup,
                             sl_setting_error *err) {
    sl_error answer = {.status = SL_FATAL, .message = "the plugin refuses these settings"};
    if (plugin->table.validate == NULL || plugin->table.validate(setup, &answer) == SL_OK)
        return SL_OK;
    /* The ABI has only a message, which a plugin starts with the option's name and a colon. */
    char *end = answer.message;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '.' || *end == '-')
        end++;
    if (end == answer.message || strncmp(end, ": ", 2) != 0)
        return sl_fail_setting(err, "", "%s", answer.message);
    *end = '\0';
    return sl_fail_setting(err, answer.message, "%s", end + 2);
}

void sl_plugins_add_built_in(sl_plugins *plugins, sl_plugin_entry *entry) {
    sl_plugin *plugin = *SL_PUSH(&plugins->loaded) = sl_alloc(sizeof *plugin);
    sl_error err;
    SL_ASSERT(adopt(plugin, entry, plugins->host, &err) == SL_OK);
}

void sl_plugins_free(sl_plugins *plugins) {
    SL_FOR_EACH (plugin, &plugins->loaded)
        free_plugin(*plugin);
    free(plugins->loaded.items);
    *plugins = (sl_plugins){0};
}
