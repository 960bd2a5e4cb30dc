/* In place of libFuzzer, for any compiler: gives a target each of the named files, and each of
 * their prefixes. A file named *.whole is slow by design, so its prefixes are left out. */
#include <stdio.h>

#include "base/os/file.h"
#include "target.h"

enum { MAX_SEED_BYTES = 16 << 10 };

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        SL_AUTO(sl_buffer_free) sl_buffer seed = {0};
        sl_error err;
        if (sl_read_file(argv[i], MAX_SEED_BYTES, &seed, &err) != SL_OK) {
            fprintf(stderr, "%s\n", err.message);
            return EXIT_FAILURE;
        }
        fprintf(stderr, "%s\n", argv[i]);
        const char *suffix = strrchr(argv[i], '.');
        for (size_t size = sl_same_text(suffix, ".whole") ? seed.size : 0; size <= seed.size;
             size++) {
            SL_AUTO_FREE uint8_t *prefix = memcpy(sl_alloc(size), seed.data, size);
            LLVMFuzzerTestOneInput(prefix, size);
        }
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
