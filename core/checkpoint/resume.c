#include "checkpoint/resume.h"

void sl_resume_sinks_free(sl_resume_sinks *sinks) {
    SL_FOR_EACH (sink, sinks) {
        sl_checkpoint_free(&sink->stored);
        sl_checkpoint_free(&sink->restored);
        sl_checkpoint_free(&sink->chosen);
    }
    free(sinks->items);
    *sinks = (sl_resume_sinks){0};
}

sl_sink_checkpoints *sl_resume_find(const sl_resume_sinks *sinks, const char *name) {
    SL_FOR_EACH (sink, sinks)
        if (strcmp(sink->name, name) == 0)
            return sink;
    return NULL;
}

uint64_t sl_resume_latest_generation(const sl_resume_sinks *sinks) {
    uint64_t latest = 0;
    SL_FOR_EACH (sink, sinks) {
        const sl_checkpoint *copies[] = {sink->stored, sink->restored};
        for (size_t i = 0; i < SL_COUNT(copies); i++)
            if (copies[i] != NULL)
                latest = SL_MAX(latest, copies[i]->header.generation);
    }
    return latest;
}

sl_status sl_resume_check_source(const sl_resume_sinks *sinks, const char *source,
                                 const char *settings, sl_error *err) {
    uint64_t latest = sl_resume_latest_generation(sinks);
    SL_FOR_EACH (sink, sinks) {
        const sl_checkpoint *copies[] = {sink->stored, sink->restored};
        for (size_t i = 0; i < SL_COUNT(copies); i++)
            if (copies[i] != NULL && copies[i]->header.generation == latest &&
                !copies[i]->header.is_reset && strcmp(copies[i]->header.source, source) != 0)
                return sl_fail(err, SL_FATAL,
                               "the stored position is in %s, but the configuration reads %s. Put "
                               "%s back to go on, or give the connector a new "
                               "name or reset its offsets to start anew",
                               copies[i]->header.source, source, settings);
    }
    return SL_OK;
}

static bool prefers_restored(const sl_sink_checkpoints *sink) {
    if (sink->restored == NULL || sink->stored == NULL)
        return sink->restored != NULL;
    const sl_checkpoint_header *theirs = &sink->restored->header, *ours = &sink->stored->header;
    if (theirs->generation != ours->generation)
        return theirs->generation > ours->generation;
    if (theirs->assignment_epoch != ours->assignment_epoch)
        return theirs->assignment_epoch > ours->assignment_epoch;
    /* Unless ours only copies the sink's, the sink may have run without transactions since its
     * copy. */
    return ours->kept_by_sink || theirs->commits >= ours->commits;
}

static sl_status fail_stranded(const char *name, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "sink \"%s\" was not stopped cleanly, and holds changes that only it can "
                   "finish. Put it back as it was, run it and stop it, and then make the change",
                   name);
}

static bool is_stranded(const sl_sink_checkpoints *sink) {
    const sl_checkpoint *stored = sink->stored;
    return stored != NULL && stored->header.has_staged_output && sink->type != NULL &&
           strcmp(stored->header.sink_type, sink->type) != 0;
}

sl_status sl_resume_check_none_stranded(const sl_resume_sinks *sinks, sl_error *err) {
    SL_FOR_EACH (sink, sinks)
        if (is_stranded(sink))
            return fail_stranded(sink->name, err);
    return SL_OK;
}

static sl_status choose_own(sl_sink_checkpoints *sink, sl_error *err) {
    const sl_checkpoint *stored = sink->stored;
    sink->has_staged_output = stored != NULL && stored->header.has_staged_output;
    if (is_stranded(sink))
        return fail_stranded(sink->name, err);
    if (sink->type != NULL && sink->transactional && sink->restored == NULL && stored != NULL &&
        stored->header.kept_by_sink && strcmp(stored->header.sink_type, sink->type) == 0)
        return sl_fail(err, SL_FATAL,
                       "sink \"%s\" no longer has the checkpoint that it committed at %s, so it is "
                       "not known what it holds. Point it back at the same destination, or give it "
                       "a new name to go on from about there",
                       sink->name, sl_time_format(stored->low_watermark).text);

    bool from_sink = prefers_restored(sink);
    sl_checkpoint **best = from_sink ? &sink->restored : &sink->stored;
    sink->chosen = *best;
    *best = NULL;
    if (sink->chosen != NULL) {
        sink->chosen->header.kept_by_sink = from_sink;
        sink->origin = SL_RESUME_OWN;
    }
    return SL_OK;
}

static sl_status check_never_listed(const sl_resume_sinks *sinks, const char *name, sl_error *err) {
    SL_FOR_EACH (other, sinks)
        if (other->chosen != NULL && sl_string_list_has(&other->chosen->header.sinks, name))
            return sl_fail(
                err, SL_FATAL,
                "sink \"%s\" has run before, as the checkpoint of sink \"%s\" shows, but "
                "its own is lost. Restore state_dir, or give the sink a new name to go "
                "on from the other's position, which may leave a gap or repeat changes",
                name, other->name);
    return SL_OK;
}

static bool is_newer(const sl_checkpoint *a, const sl_checkpoint *b) {
    return a->header.generation != b->header.generation
               ? a->header.generation > b->header.generation
               : a->low_watermark > b->low_watermark;
}

/* Of the sinks that ran together last, the one with the least low watermark. NULL if there is no
 * checkpoint at all. */
static const sl_sink_checkpoints *find_donor(const sl_resume_sinks *sinks) {
    const sl_sink_checkpoints *newest = NULL;
    SL_FOR_EACH (sink, sinks)
        if (sink->chosen != NULL && (newest == NULL || is_newer(sink->chosen, newest->chosen)))
            newest = sink;
    const sl_sink_checkpoints *donor = newest;
    SL_FOR_EACH (sink, sinks)
        if (newest != NULL && sink->chosen != NULL &&
            sink->chosen->header.generation == newest->chosen->header.generation &&
            sl_string_list_has(&newest->chosen->header.sinks, sink->name) &&
            sink->chosen->low_watermark < donor->chosen->low_watermark)
            donor = sink;
    return donor;
}

/* A sink that arrives as another leaves is likely that one renamed, and would start after changes
 * that the old one never showed. */
static sl_status check_replaces_none(const sl_resume_sinks *sinks, const sl_sink_checkpoints *donor,
                                     sl_error *err) {
    SL_FOR_EACH (former, sinks)
        if (former->type == NULL && former->has_staged_output &&
            sl_string_list_has(&donor->chosen->header.sinks, former->name))
            return fail_stranded(former->name, err);
    return SL_OK;
}

/* Writes today's configuration into the chosen checkpoints, and lets go of former sinks'. */
static void label(sl_resume_sinks *sinks, const char *source) {
    SL_FOR_EACH (sink, sinks) {
        if (sink->type == NULL) {
            sl_checkpoint_free(&sink->chosen);
            sink->origin = SL_RESUME_NONE;
            continue;
        }
        sl_checkpoint_header *header = &sink->chosen->header;
        free(header->source);
        free(header->sink_type);
        sl_string_list_free(&header->sinks);
        header->source = sl_strdup(source);
        header->sink_type = sl_strdup(sink->type);
        SL_FOR_EACH (other, sinks)
            if (other->type != NULL)
                sl_string_list_add(&header->sinks, sl_text(other->name));
    }
}

sl_status sl_resume_choose_own(sl_resume_sinks *sinks, sl_error *err) {
    SL_FOR_EACH (sink, sinks)
        SL_TRY(choose_own(sink, err));
    return SL_OK;
}

sl_status sl_resume_choose(sl_resume_sinks *sinks, const char *source, sl_error *err) {
    SL_TRY(sl_resume_choose_own(sinks, err));
    SL_FOR_EACH (sink, sinks)
        if (sink->type != NULL && sink->chosen == NULL)
            SL_TRY(check_never_listed(sinks, sink->name, err));
    const sl_sink_checkpoints *donor = find_donor(sinks);
    if (donor == NULL)
        return SL_OK;
    SL_FOR_EACH (sink, sinks) {
        if (sink->type == NULL || (sink->chosen != NULL && sink->chosen->header.generation ==
                                                               donor->chosen->header.generation))
            continue;
        SL_TRY(check_replaces_none(sinks, donor, err));
        sl_checkpoint_free(&sink->chosen);
        sink->chosen = sl_checkpoint_copy(donor->chosen);
        sink->origin = SL_RESUME_COPIED;
        sink->donor = donor->name;
    }
    label(sinks, source);
    return SL_OK;
}

void sl_resume_begin(sl_resume_sinks *sinks, const char *source, const sl_beginning *beginning,
                     uint64_t generation) {
    SL_FOR_EACH (sink, sinks) {
        const sl_checkpoint *old = sink->chosen != NULL ? sink->chosen : sink->stored;
        bool has_staged_output = old != NULL && old->header.has_staged_output;
        sl_time letters_since = old != NULL ? old->header.letters_since : 0;
        sl_checkpoint_free(&sink->chosen);
        sink->chosen = sl_checkpoint_begin(beginning);
        sink->chosen->header.generation = generation;
        sink->chosen->header.has_staged_output = has_staged_output;
        sink->chosen->header.letters_since = letters_since;
        sink->origin = SL_RESUME_NONE;
    }
    label(sinks, source);
}

sl_time sl_resume_stored_low_watermark(const sl_resume_sinks *sinks) {
    sl_time least = SL_TIME_MAX;
    SL_FOR_EACH (sink, sinks)
        if (sink->type != NULL && sink->stored != NULL && !sink->stored->header.is_reset)
            least = SL_MIN(least, sl_checkpoint_reported_low_watermark(sink->stored));
    return least;
}

sl_time sl_resume_low_watermark(const sl_resume_sinks *sinks) {
    sl_time low_watermark = SL_TIME_MAX;
    SL_FOR_EACH (sink, sinks)
        if (sink->chosen != NULL)
            low_watermark =
                SL_MIN(low_watermark, sl_checkpoint_reported_low_watermark(sink->chosen));
    return low_watermark;
}
