#include "engine/queue/batch.h"

enum { PARTITION_BYTES = 512 }; /* Roughly, with its token. */

sl_parcel *sl_parcel_new(size_t lane_count) {
    sl_parcel *parcel = sl_alloc(sizeof *parcel + lane_count * sizeof parcel->lanes[0]);
    parcel->lane_count = lane_count;
    return parcel;
}

void sl_parcel_free(sl_parcel *parcel) {
    if (parcel == NULL)
        return;
    for (size_t lane = 0; lane < parcel->lane_count; lane++)
        free(parcel->lanes[lane].items);
    sl_checkpoint_free(&parcel->news);
    sl_marks_free(&parcel->marks);
    sl_buffer_free(&parcel->bytes);
    free(parcel);
}

void sl_parcel_clear(sl_parcel *parcel) {
    for (size_t lane = 0; lane < parcel->lane_count; lane++)
        parcel->lanes[lane].count = 0;
    sl_marks_clear(&parcel->marks);
    parcel->bytes.size = 0;
    parcel->ends_page = false;
    sl_checkpoint_free(&parcel->news);
}

size_t sl_parcel_footprint(const sl_parcel *parcel) {
    const sl_marks *marks = &parcel->marks;
    size_t bytes = sizeof *parcel + parcel->bytes.capacity + marks->tokens.capacity +
                   marks->all.capacity * sizeof *marks->all.items +
                   marks->token_offsets.capacity * sizeof *marks->token_offsets.items;
    for (size_t lane = 0; lane < parcel->lane_count; lane++)
        bytes += parcel->lanes[lane].capacity * sizeof *parcel->lanes[lane].items;
    return bytes + (parcel->news != NULL ? parcel->news->partitions.count * PARTITION_BYTES : 0);
}
