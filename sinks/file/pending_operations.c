#include "pending_operations.h"

#include "base/map.h"
#include "parallel.h"

/* Changes that one thread makes in turn. */
typedef SL_VECTOR(change *) chain;

/* Chains that run side by side. */
typedef struct stage {
    const pending_operations *pending;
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

change *pending_operations_add(pending_operations *pending, change_kind kind, const char *path) {
    change *added = SL_PUSH(&pending->changes);
    *added = (change){.kind = kind, .path = sl_strdup(path)};
    return added;
}

void pending_operations_clear(pending_operations *pending) {
    SL_FOR_EACH (each, &pending->changes) {
        free(each->path);
        free(each->target);
        sl_buffer_free(&each->contents);
        sl_string_list_free(&each->spent);
    }
    free(pending->changes.items);
    *pending = (pending_operations){.gcs = pending->gcs, .root = pending->root};
}

static sl_status make(const pending_operations *pending, change *what, sl_error *err) {
    parted_file file = {pending->gcs, pending->root, what->path};
    switch (what->kind) {
    case CHANGE_ADD_PART:
        return parts_add(file, what->part, sl_buffer_bytes(&what->contents), err);
    case CHANGE_TOUCH:
        return sl_gcs_create(pending->gcs, what->path, SL_LITERAL(""), err);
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
    return sl_gcs_delete(pending->gcs, what->path, err);
}

static sl_status run_chain(void *state, size_t index, sl_error *err) {
    const stage *self = state;
    SL_FOR_EACH (each, self->chains.items[index])
        SL_TRY(make(self->pending, *each, err));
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

static sl_status run_stage(pending_operations *pending, change_kind first, change_kind last,
                           sl_error *err) {
    SL_AUTO(stage_free) stage self = {.pending = pending};
    SL_FOR_EACH (each, &pending->changes) {
        if (each->kind < first || each->kind > last)
            continue;
        chain *turns = chain_for(&self, each);
        *SL_PUSH(turns) = each;
    }
    return parallel_run(self.chains.count, run_chain, &self, err);
}

static sl_status run_stages(pending_operations *pending, sl_error *err) {
    SL_TRY(run_stage(pending, CHANGE_ADD_PART, CHANGE_TOUCH, err));
    SL_TRY(run_stage(pending, CHANGE_CONFIRM, CHANGE_REMOVE_PARTS, err));
    for (size_t i = 0, count = pending->changes.count; i < count; i++) {
        sl_string_list spent = pending->changes.items[i].spent; /* The changes move as they grow. */
        SL_FOR_EACH (name, &spent)
            pending_operations_add(pending, CHANGE_DELETE, *name);
    }
    return run_stage(pending, CHANGE_DELETE, CHANGE_DELETE, err);
}

sl_status pending_operations_carry_out(pending_operations *pending, sl_error *err) {
    sl_status status = run_stages(pending, err);
    pending_operations_clear(pending);
    return status;
}
