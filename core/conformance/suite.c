#include "conformance/suite.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/os/clock.h"
#include "conformance/child.h"

enum { WALK_DESCRIPTORS = 16 };

sl_status sl_suite_open(sl_suite *suite, sl_suite_setup setup, sl_error *err) {
    /* The records are recent, or a server might expire them before they are read back. */
    *suite = (sl_suite){.setup = setup,
                        .facts = sl_shared_alloc(sizeof(sl_plugin_facts)),
                        .start = sl_clock_wall() / SL_SECOND * SL_SECOND};
    /* Not from the seed: a second run must not meet what the first left on a server. */
    if (getentropy(&suite->run_id, sizeof suite->run_id) != 0)
        return sl_fail_errno(err, errno, "get random bytes");
    const char *parent = getenv("TMPDIR");
    if (parent == NULL || *parent == '\0')
        parent = "/tmp";
    SL_AUTO_FREE char *directory = sl_format("%s/spanline-plugin-test-XXXXXX", parent);
    if (mkdtemp(directory) == NULL)
        return sl_fail_errno(err, errno, "create a directory in %s, which TMPDIR chooses", parent);
    suite->directory = sl_strdup(directory);
    return SL_OK;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void sl_suite_close(sl_suite *suite) {
    if (suite->directory != NULL && !suite->setup.keeps_files)
        nftw(suite->directory, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(suite->directory);
    if (suite->facts != NULL)
        sl_shared_free(suite->facts, sizeof *suite->facts);
}

bool sl_suite_choose_format(const sl_suite *suite, uint32_t formats, int32_t *format,
                            sl_encoding *encoding) {
    sl_encoding wanted = *encoding;
    for (*format = 0; *format < SL_SAMPLE_FORMAT_COUNT; ++*format)
        for (*encoding = SL_ENCODING_AVRO; *encoding <= SL_ENCODING_JSON; ++*encoding)
            if (formats >> *format & 1 && (wanted < 0 || wanted == *encoding) &&
                suite->facts->accepts[*format][*encoding])
                return true;
    return false;
}

uint32_t sl_suite_random(const sl_suite *suite, uint64_t round, uint64_t draw, uint32_t bound) {
    uint64_t words[] = {(uint64_t)suite->setup.seed, round, draw};
    return (uint32_t)(sl_hash((sl_bytes){(const char *)words, sizeof words}) % bound);
}

sl_status sl_outcome_skip(sl_outcome *outcome, const char *reason) {
    outcome->is_skipped = true;
    sl_buffer_add(&outcome->remark, sl_text(reason));
    return SL_OK;
}
