#include "pending_operations.h"

#include "base/map.h"
#include "parallel.h"

/* Changes that one thread makes in turn. */
typedef SL_VECTOR(change *) chain;

/* Chains that run side by side. */
typedef struct stage {
    const bucket_agenda *agenda;
    SL_VECTOR(chain *) chains;
    sl_map by_directory; /* Those that publish. */
} stage;

static void stage_free(stage *self) {
    SL_FOR_EACH (each, &self->chains) {
        free((*each)->items);
        free(*each);
    }
    free(self->chains.items);
    sl_map_free(&self->by_directory);
}

change *agenda_add(bucket_agenda *agenda, change_kind kind, const char *path) {
    change *added = SL_PUSH(&agenda->changes);
    *added = (change){.kind = kind, .path = sl_strdup(path)};
    return added;
}

void agenda_clear(bucket_agenda *agenda) {
    SL_FOR_EACH (each, &agenda->changes) {
        free(each->path);
        free(each->target);
        sl_buffer_free(&each->contents);
        sl_string_list_free(&each->spent);
    }
    free(agenda->changes.items);
    *agenda = (bucket_agenda){.gcs = agenda->gcs, .root = agenda->root};
}

static sl_status make(const bucket_agenda *agenda, change *what, sl_error *err) {
    parted_file file = {agenda->gcs, agenda->root, what->path};
    switch (what->kind) {
    case CHANGE_ADD_PART:
        return parts_add(file, what->part, sl_buffer_bytes(&what->contents), err);
    case CHANGE_TOUCH:
        return sl_gcs_create(agenda->gcs, what->path, SL_LITERAL(""), err);
    case CHANGE_CONFIRM:
        return parts_confirm(file, what->length, err);
    case CHANGE_COPY:
        return parts_copy(file, what->target, what->length, err);
    case CHANGE_PUBLISH:
        return parts_publish(file, what->target, what->length, what->must_exist, &what->spent, err);
    case CHANGE_REMOVE_PARTS:
        return parts_remove(file, &what->spent, err);
    case CHANGE_DELETE:
        break;
    }
    return sl_gcs_delete(agenda->gcs, what->path, err);
}

static sl_status run_chain(void *state, size_t index, sl_error *err) {
    const stage *self = state;
    SL_FOR_EACH (each, self->chains.items[index])
        SL_TRY(make(self->agenda, *each, err));
    return SL_OK;
}

static chain *chain_for(stage *self, const change *what) {
    bool is_ordered = what->kind == CHANGE_PUBLISH;
    sl_bytes directory = is_ordered ? names_parent(what->path) : (sl_bytes){0};
    chain *found = is_ordered ? sl_map_get(&self->by_directory, directory) : NULL;
    if (found == NULL) {
        found = *SL_PUSH(&self->chains) = sl_alloc(sizeof *found);
        if (is_ordered)
            sl_map_add(&self->by_directory, directory, found);
    }
    return found;
}

static sl_status run_stage(bucket_agenda *agenda, change_kind first, change_kind last,
                           sl_error *err) {
    SL_AUTO(stage_free) stage self = {.agenda = agenda};
    SL_FOR_EACH (each, &agenda->changes) {
        if (each->kind < first || each->kind > last)
            continue;
        chain *turns = chain_for(&self, each);
        *SL_PUSH(turns) = each;
    }
    return crew_run(self.chains.count, run_chain, &self, err);
}

static sl_status run_stages(bucket_agenda *agenda, sl_error *err) {
    SL_TRY(run_stage(agenda, CHANGE_ADD_PART, CHANGE_TOUCH, err));
    SL_TRY(run_stage(agenda, CHANGE_CONFIRM, CHANGE_REMOVE_PARTS, err));
    for (size_t i = 0, count = agenda->changes.count; i < count; i++) {
        sl_string_list spent = agenda->changes.items[i].spent; /* The changes move as they grow. */
        SL_FOR_EACH (name, &spent)
            agenda_add(agenda, CHANGE_DELETE, *name);
    }
    return run_stage(agenda, CHANGE_DELETE, CHANGE_DELETE, err);
}

sl_status agenda_carry_out(bucket_agenda *agenda, sl_error *err) {
    sl_status status = run_stages(agenda, err);
    agenda_clear(agenda);
    return status;
}
