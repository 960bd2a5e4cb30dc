#include "target.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/os/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_log_configure(SL_LOG_ERROR, SL_LOG_TEXT);
    fuzz((sl_bytes){(const char *)data, size});
    return 0;
}

bool take_part(sl_wire *parts, sl_bytes *part) {
    static char *copy;
    if (!sl_wire_next_bytes(parts, 1, part))
        return false;
    free(copy);
    copy = sl_alloc(part->size);
    part->data = memcpy(copy, part->data, part->size);
    return true;
}

const char *file_of(sl_bytes input) {
    static int fd = -1;
    static char path[32];
    sl_fd_close(&fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    sl_error err;
    SL_ASSERT(fd >= 0 && sl_write_all(fd, input, "the input", &err) == SL_OK);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}
