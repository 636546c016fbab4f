#include "cases/kernels/transfer/staged_copy.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/transfer/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <string.h>

constexpr int RING_SLOTS = 8;
constexpr size_t MIN_CHUNK_BYTES = 512 << 10, MAX_CHUNK_BYTES = 4 << 20, PIECE_BYTES = 64 << 10;
constexpr size_t CACHE_LINE_BYTES = 64;

// Bytes [offset, offset + bytes) of a region in its device layout.
struct copy_chunk {
    const ws_copy_region *region;
    size_t offset, bytes;
    int64_t first_piece, end_piece; // among all pieces of its direction
    bool is_last;                   // of its region
    cudaEvent_t start_event;        // for the first chunk of a download
};

// The state of one direction. Chunk i uses slot i % RING_SLOTS. Each counter is a number of chunks
// or pieces from the start of the run.
struct copy_ring {
    bool is_upload;
    copy_chunk *chunks;
    int chunk_count;
    int64_t piece_count;
    char *pinned;
    size_t slot_bytes;
    cudaEvent_t events[RING_SLOTS]; // each marks the end of its slot's DMA transfer

    // Only the controlling thread uses these. A chunk is requested, enqueued, then transferred.
    int requested_chunks, enqueued_chunks, transferred_chunks;
    // The padding keeps the counters that threads poll apart from those above.
    char padding[CACHE_LINE_BYTES];
    std::atomic<int64_t> claimable_pieces, claimed_pieces;
    char more_padding[CACHE_LINE_BYTES];
    std::atomic<int> *copied_pieces; // per chunk
};

struct ws_staged_copier {
    copy_ring rings[2]; // indexed by WS_STEP_UPLOAD and WS_STEP_DOWNLOAD
    ws_copy_args args;
};

static size_t get_device_bytes(const ws_copy_region &region) {
    return region.device_pitch * region.row_count;
}

static char *get_slot(const copy_ring &ring, int chunk_index) {
    return ring.pinned + chunk_index % RING_SLOTS * ring.slot_bytes;
}

// ---- Copies on the host ----

// Copies bytes [offset, end) of `region`, which start at `pinned`. An upload zeroes the padding.
static void copy_rows(const ws_copy_region &region, bool is_upload, char *host, char *pinned,
                      size_t offset, size_t end) {
    size_t prefetch_offset = WS_COPY_PREFETCH_BYTES;
    if (region.row_count > 1 && region.row_bytes < PIECE_BYTES / 4)
        prefetch_offset = region.host_pitch * ws_ceil_div(prefetch_offset, region.row_bytes);
    for (size_t row = offset / region.device_pitch; offset < end; row++) {
        size_t column = offset - row * region.device_pitch;
        size_t bytes = std::min(end - offset, region.device_pitch - column);
        size_t first = std::min(column, region.row_bytes),
               valid_bytes = std::min(bytes, region.row_bytes - first);
        char *pageable = host + region.host_offset + row * region.host_pitch + first;
        if (is_upload) {
            ws_copy_streaming(pinned, pageable, valid_bytes, prefetch_offset);
            memset(pinned + valid_bytes, 0, bytes - valid_bytes);
        } else {
            ws_copy_streaming(pageable, pinned, valid_bytes, WS_COPY_PREFETCH_BYTES);
        }
        offset += bytes, pinned += bytes;
    }
    ws_fence_streaming_copies();
}

// Returns false if no piece of `ring` can be claimed now.
static bool copy_piece(const ws_staged_copier *copier, copy_ring &ring) {
    int64_t piece = ring.claimed_pieces;
    do
        if (piece >= ring.claimable_pieces)
            return false;
    while (!ring.claimed_pieces.compare_exchange_weak(piece, piece + 1));
    const copy_chunk *chunk =
        std::partition_point(ring.chunks, ring.chunks + ring.chunk_count,
                             [&](const copy_chunk &other) { return other.end_piece <= piece; });
    int index = int(chunk - ring.chunks);
    size_t offset = (piece - chunk->first_piece) * PIECE_BYTES;
    copy_rows(*chunk->region, ring.is_upload,
              (char *)copier->args.host_buffers[chunk->region->buffer],
              get_slot(ring, index) + offset, chunk->offset + offset,
              chunk->offset + std::min(offset + PIECE_BYTES, chunk->bytes));
    ring.copied_pieces[index]++;
    return true;
}

// Uploads come first, because everything else depends on them.
static bool copy_any_piece(ws_staged_copier *copier) {
    return copy_piece(copier, copier->rings[WS_STEP_UPLOAD]) ||
           copy_piece(copier, copier->rings[WS_STEP_DOWNLOAD]);
}

static bool has_unclaimed_pieces(const ws_staged_copier *copier) {
    return std::ranges::any_of(copier->rings, [](const copy_ring &ring) {
        return ring.claimed_pieces < ring.piece_count;
    });
}

void ws_staged_copier_assist(ws_staged_copier *copier) {
    while (has_unclaimed_pieces(copier))
        if (!copy_any_piece(copier))
            ws_pause_polling();
}

// ---- The controlling thread ----

static bool is_copied(const copy_ring &ring, int index) {
    return ring.copied_pieces[index] ==
           ring.chunks[index].end_piece - ring.chunks[index].first_piece;
}

// An upload fills a slot before the transfer, and a download empties it afterwards.
static void update_claimable_pieces(copy_ring &ring) {
    int count =
        std::min(ring.transferred_chunks + (ring.is_upload ? RING_SLOTS : 0), ring.chunk_count);
    ring.claimable_pieces = count ? ring.chunks[count - 1].end_piece : 0;
}

// Returns whether it enqueued the ring's next chunk.
static bool enqueue_chunk(const ws_staged_copier *copier, copy_ring &ring, cudaStream_t stream) {
    int index = ring.enqueued_chunks, prerequisite = ring.is_upload ? index : index - RING_SLOTS;
    if (index == ring.requested_chunks || (prerequisite >= 0 && !is_copied(ring, prerequisite)))
        return false;
    const copy_chunk &chunk = ring.chunks[index];
    char *pinned = get_slot(ring, index),
         *device = (char *)copier->args.device_buffers[chunk.region->buffer] +
                   chunk.region->device_offset + chunk.offset;
    if (chunk.start_event)
        cudaStreamWaitEvent(stream, chunk.start_event);
    if (ring.is_upload)
        cudaMemcpyAsync(device, pinned, chunk.bytes, cudaMemcpyHostToDevice, stream);
    else
        cudaMemcpyAsync(pinned, device, chunk.bytes, cudaMemcpyDeviceToHost, stream);
    cudaEventRecord(ring.events[index % RING_SLOTS], stream);
    ring.enqueued_chunks++;
    return true;
}

// Returns whether the ring's oldest transfer has ended. So has a failed one: the error is sticky,
// and the caller's next synchronization returns it.
static bool retire_chunk(copy_ring &ring) {
    bool is_awaited =
        ring.transferred_chunks < ring.enqueued_chunks && ring.claimable_pieces < ring.piece_count;
    if (!is_awaited ||
        cudaEventQuery(ring.events[ring.transferred_chunks % RING_SLOTS]) == cudaErrorNotReady)
        return false;
    ring.transferred_chunks++;
    update_claimable_pieces(ring);
    return true;
}

template <typename Predicate>
static void run_until(ws_staged_copier *copier, Predicate is_done) {
    while (!is_done()) {
        bool has_progress = false;
        for (int kind : {WS_STEP_UPLOAD, WS_STEP_DOWNLOAD}) {
            has_progress |= enqueue_chunk(copier, copier->rings[kind], copier->args.streams[kind]);
            has_progress |= retire_chunk(copier->rings[kind]);
        }
        if (!has_progress && !copy_any_piece(copier))
            ws_pause_polling();
    }
}

static void request_region(copy_ring &ring) {
    while (!ring.chunks[ring.requested_chunks++].is_last) {
    }
}

void ws_staged_copier_upload(ws_staged_copier *copier) {
    copy_ring &ring = copier->rings[WS_STEP_UPLOAD];
    request_region(ring);
    run_until(copier, [&] { return ring.enqueued_chunks == ring.requested_chunks; });
}

void ws_staged_copier_download(ws_staged_copier *copier, cudaEvent_t event) {
    copy_ring &ring = copier->rings[WS_STEP_DOWNLOAD];
    ring.chunks[ring.requested_chunks].start_event = event;
    request_region(ring);
    while (enqueue_chunk(copier, ring, copier->args.streams[WS_STEP_DOWNLOAD]) ||
           retire_chunk(ring) || retire_chunk(copier->rings[WS_STEP_UPLOAD])) {
    }
}

void ws_staged_copier_finish(ws_staged_copier *copier) {
    run_until(copier, [&] { return !has_unclaimed_pieces(copier); });
}

void ws_staged_copier_reset(ws_staged_copier *copier, ws_copy_args args) {
    copier->args = args;
    for (copy_ring &ring : copier->rings) {
        ring.requested_chunks = ring.enqueued_chunks = ring.transferred_chunks = 0;
        ring.claimed_pieces = 0;
        std::fill_n(ring.copied_pieces, ring.chunk_count, 0);
        update_claimable_pieces(ring);
    }
}

// ---- Set-up ----

// Calls visit(chunk) for each chunk of the schedule's copies of `kind`. Nothing overlaps the host's
// copy of the first upload or of the last download, so the chunks are smaller towards those.
template <typename Visitor>
static void visit_chunks(const ws_transfer_schedule *schedule, int kind, Visitor visit) {
    auto steps = std::span(schedule->steps, schedule->step_count);
    size_t total_bytes = 0, visited_bytes = 0;
    for (const ws_transfer_step &step : steps)
        total_bytes += step.kind == kind ? get_device_bytes(step.region) : 0;
    int64_t piece = 0;
    for (const ws_transfer_step &step : steps) {
        size_t end = step.kind == kind ? get_device_bytes(step.region) : 0;
        for (size_t offset = 0, bytes; offset < end; offset += bytes, visited_bytes += bytes) {
            bytes = kind == WS_STEP_UPLOAD ? visited_bytes : (total_bytes - visited_bytes) / 2;
            bytes = std::clamp(bytes / PIECE_BYTES * PIECE_BYTES, MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
            bytes = std::min(bytes, end - offset);
            int64_t first_piece = piece;
            piece += ws_ceil_div(bytes, PIECE_BYTES);
            visit(
                copy_chunk{&step.region, offset, bytes, first_piece, piece, offset + bytes == end});
        }
    }
}

static bool set_up_ring(ws_kernel_context context, const ws_transfer_schedule *schedule, int kind,
                        copy_ring &ring) {
    int count = 0;
    visit_chunks(schedule, kind, [&](const copy_chunk &chunk) {
        count++;
        ring.piece_count = chunk.end_piece;
        ring.slot_bytes =
            std::max<size_t>(ring.slot_bytes, ws_round_up(chunk.bytes, CACHE_LINE_BYTES));
    });
    if (count == 0)
        return true;
    int slot_count = std::min(count, RING_SLOTS);
    ring.is_upload = kind == WS_STEP_UPLOAD;
    ring.chunks = (copy_chunk *)ws_allocate_host(context, count * sizeof *ring.chunks);
    ring.copied_pieces =
        (std::atomic<int> *)ws_allocate_host(context, count * sizeof *ring.copied_pieces);
    ring.pinned = (char *)ws_allocate_pinned(context, slot_count * ring.slot_bytes);
    if (!ring.chunks || !ring.copied_pieces || !ring.pinned)
        return false;
    visit_chunks(schedule, kind,
                 [&](const copy_chunk &chunk) { ring.chunks[ring.chunk_count++] = chunk; });
    for (int slot = 0; slot < slot_count; slot++)
        cudaEventCreateWithFlags(&ring.events[slot], cudaEventDisableTiming);
    return true;
}

ws_staged_copier *ws_staged_copier_create(ws_kernel_context context,
                                          const ws_transfer_schedule *schedule) {
    auto *copier = (ws_staged_copier *)ws_allocate_host(context, sizeof(ws_staged_copier));
    for (int kind : {WS_STEP_UPLOAD, WS_STEP_DOWNLOAD})
        if (!copier || !set_up_ring(context, schedule, kind, copier->rings[kind])) {
            ws_staged_copier_destroy(copier);
            return nullptr;
        }
    return copier;
}

void ws_staged_copier_destroy(ws_staged_copier *copier) {
    if (copier)
        for (const copy_ring &ring : copier->rings)
            for (cudaEvent_t event : ring.events)
                if (event)
                    cudaEventDestroy(event);
}
