#include "read_back.h"

#include "base/map.h"
#include "file_reader.h"

typedef struct chosen_file {
    char *path; /* Its finished name, which it may not have yet. */
    const char *table;
    file_type type;

    /* For a file that a note lists. */
    char *dot_path;
    uint64_t length;
    bool sealed, is_staged;
} chosen_file;

typedef struct file_choice {
    file_storage *storage;
    SL_VECTOR(chosen_file) files;

    const char *prefix; /* Of one writer's names, or else what all the tasks' names start with. */
    sl_string_list directories;
    sl_map tables; /* By directory. */
    char *foreign; /* The first file in those that is not this sink's, or NULL. */
} file_choice;

static void file_choice_free(file_choice *choice) {
    SL_FOR_EACH (file, &choice->files) {
        free(file->path);
        free(file->dot_path);
    }
    free(choice->files.items);
    sl_string_list_free(&choice->directories);
    sl_map_free(&choice->tables);
    free(choice->foreign);
}

/* A file that was listed comes before its entry in a note. */
static int compare_files(const void *a, const void *b) {
    const chosen_file *left = a, *right = b;
    int order = strcmp(left->path, right->path);
    return order != 0 ? order : (left->dot_path != NULL) - (right->dot_path != NULL);
}

/* A running writer may finish the file at any moment. A sealed file under neither name was finished
 * and then taken away, whereas an open one has been copied by the writer's next run. */
static sl_status read_file(file_storage *storage, const chosen_file *file,
                           const sl_delivered_reader *reader, sl_error *err) {
    sl_bytes table = sl_text(file->table != NULL ? file->table : "");
    stored_file in_progress = {storage, file->dot_path, file->is_staged ? FILE_AVRO : file->type,
                               file->length};
    stored_file finished = {storage, file->path, file->type, STORAGE_WHOLE};
    bool exists = false;
    if (file->dot_path != NULL)
        SL_TRY(file_reader_read(in_progress, table, reader, &exists, err));
    if (!exists)
        SL_TRY(file_reader_read(finished, table, reader, &exists, err));
    if (exists || file->sealed)
        return SL_OK;
    SL_AUTO_FREE char *place =
        storage_locate(storage, file->dot_path != NULL ? file->dot_path : file->path);
    return sl_fail(err, SL_RETRY,
                   "%s held committed records, and is gone. Try again if the worker has just "
                   "restarted, and otherwise put the file back",
                   place);
}

static sl_status read_chosen(file_choice *choice, const sl_delivered_reader *reader,
                             sl_error *err) {
    chosen_file *files = choice->files.items;
    if (choice->files.count > 0)
        qsort(files, choice->files.count, sizeof *files, compare_files);
    for (size_t i = 0; i < choice->files.count; i++)
        if (i == 0 || strcmp(files[i].path, files[i - 1].path) != 0)
            SL_TRY(read_file(choice->storage, &files[i], reader, err));
    return SL_OK;
}

static void choose_if_finished(file_choice *choice, const char *directory, const char *text,
                               const char *prefix, const char *table) {
    file_name name;
    if (names_parse(text, prefix, &name) && name.finished)
        *SL_PUSH(&choice->files) = (chosen_file){
            .path = sl_format("%s/%s", directory, text), .table = table, .type = name.type};
}

/* One writer's files ---------------------------------------------------------------------------*/

typedef struct value_visitor {
    sl_visitor *visit;
    void *state;
} value_visitor;

static sl_status visit_values(void *state, const sl_delivered *found, sl_error *err) {
    (void)err;
    const value_visitor *visitor = state;
    visitor->visit(visitor->state, found->values);
    return SL_OK;
}

static sl_status choose_writers(void *state, const char *directory, const char *text,
                                sl_error *err) {
    (void)err;
    file_choice *choice = state;
    choose_if_finished(choice, directory, text, choice->prefix, NULL);
    return SL_OK;
}

sl_status read_back(const writer_context *context, sl_visitor *visit, void *state, sl_error *err) {
    SL_AUTO(file_choice_free)
    file_choice choice = {.storage = context->storage, .prefix = context->prefix};
    SL_TRY(storage_list(choice.storage, "", choose_writers, &choice, err));
    value_visitor visitor = {visit, state};
    return read_chosen(&choice, &(sl_delivered_reader){.take = visit_values, .state = &visitor},
                       err);
}

/* All the tasks' files -------------------------------------------------------------------------*/

/* NULL unless the table is wanted. `directory` may be a period's. */
static const char *table_of(const file_choice *choice, const char *directory) {
    return sl_map_get(&choice->tables, (sl_bytes){directory, strcspn(directory, "/")});
}

static sl_status choose_any_tasks(void *state, const char *directory, const char *text,
                                  sl_error *err) {
    (void)err;
    file_choice *choice = state;
    const char *table = table_of(choice, directory);
    bool is_ours = sl_bytes_start_with(sl_text(text), sl_text(choice->prefix));
    /* Query engines pass over names that start with a dot or an underscore. */
    if (table != NULL && !is_ours && *text != '.' && *text != '_' && choice->foreign == NULL)
        choice->foreign = sl_format("%s/%s", directory, text);
    if (table == NULL || !is_ours)
        return SL_OK;
    const char *task = text + strlen(choice->prefix);
    SL_AUTO_FREE char *prefix =
        sl_format("%s%.*s.", choice->prefix, (int)strspn(task, "0123456789"), task);
    choose_if_finished(choice, directory, text, prefix, table);
    return SL_OK;
}

static sl_status choose_noted(file_choice *choice, const char *prefix, sl_bytes text,
                              sl_error *err) {
    SL_AUTO(note_free) file_note note = {0};
    SL_TRY(note_decode(text, &note, err));
    SL_FOR_EACH (file, &note.files) {
        const char *table = table_of(choice, file->directory);
        file_name name = note_file_name(file, note.epoch);
        file_name finished = note_file_finished_name(file, note.epoch);
        if (table != NULL)
            *SL_PUSH(&choice->files) =
                (chosen_file){.path = names_path(file->directory, prefix, finished),
                              .table = table,
                              .type = file->type,
                              .dot_path = names_path(file->directory, prefix, name),
                              .length = file->length,
                              .sealed = file->sealed,
                              .is_staged = note_file_is_staged(file)};
    }
    return SL_OK;
}

sl_status read_delivered(const writer_context *context, const sl_setup *setup,
                         const sl_delivered_reader *reader, sl_error *err) {
    SL_AUTO_FREE char *sink = names_sink(setup->connector, setup->sink);
    SL_AUTO_FREE char *start = sl_format("%s.", sink);
    SL_AUTO(file_choice_free) file_choice choice = {.storage = context->storage, .prefix = start};
    for (size_t i = 0; i < setup->tables.count; i++) {
        const char *table = setup->tables.items[i];
        const char *directory = *SL_PUSH(&choice.directories) = names_directory(sl_text(table));
        sl_map_add(&choice.tables, sl_text(directory), (void *)table);
    }
    SL_TRY(storage_list(choice.storage, "", choose_any_tasks, &choice, err));
    if (choice.foreign != NULL)
        context->host->log(context->host_context, SL_LOG_WARN,
                           "the tables' folders also hold files that are not this sink's, such as "
                           "%s. They are not verified, although a query of a folder reads them",
                           choice.foreign);
    for (uint32_t task = 0; task < reader->note_count; task++) {
        SL_AUTO_FREE char *prefix = names_prefix(setup->connector, setup->sink, task);
        SL_TRY(choose_noted(&choice, prefix, reader->notes[task], err));
    }
    return read_chosen(&choice, reader, err);
}
