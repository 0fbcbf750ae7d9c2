// The best k items of each row. A screen lists the items of a tile that may reach the row's floor, and a block then
// settles that list. best_scores and best_items are rows x room. Their first k are in order, padded with minus infinity
// and -1, and the rest is scratch.

__device__ inline bool ranks_before(double score, Int item, double other_score, Int other_item) {
    return score > other_score || (score == other_score && item < other_item);
}

// A block lists from a stretch of one row of products (rows x count). Equal scores may be earlier items, so they pass.
template <typename Screen>
__global__ void list_products(const Screen* products, const double* query_terms, const double* addends,
                              Int has_addends, Int stretch, Int first, Int stride, Int total, Int is_whole, Int count,
                              const double* best_scores, Int room, Int k, int* lengths, int* positions, Int capacity,
                              const Int* skipped_starts, const Int* skipped_items) {
    const Int stretches = (count + stretch - 1) / stretch, row = blockIdx.x / stretches;
    const Int begin = blockIdx.x % stretches * stretch, end = lesser(begin + stretch, count);
    const Shortlists lists{lengths, positions, capacity, skipped_starts, skipped_items};
    const double floor = best_scores[row * room + k - 1];
    double terms[QUERY_TERMS];
    for (int term = 0; term < QUERY_TERMS; ++term) terms[term] = query_terms[row * QUERY_TERMS + term];
    for (Int base = begin + threadIdx.x; base < end; base += READS * blockDim.x) {
        Screen values[READS];
#pragma unroll
        for (int read = 0; read < READS; ++read) values[read] = products[row * count + lesser(base + read * blockDim.x, end - 1)];
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            const Int position = base + read * blockDim.x;
            if (position >= end) continue;
            const double upper = screened_score(values[read], terms, has_addends ? addends[position] : 0) + terms[BOUND];
            if (upper >= floor) lists.offer(row, position, {first, stride, total, is_whole});
        }
    }
}

// A block gives its row's listed items their true scores, a batch at a time, and sorts in those that beat the floor.
// The order is total, so that of the list changes nothing. Without a list, or if it overflowed, the whole tile is scored.
template <typename Real>
__global__ void settle_best(const double* queries, const double* query_norms, const Real* items,
                            const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                            Int first, Int stride, Int total, Int is_whole, Int count, Int has_list, Count* settled,
                            double* best_scores, Int* best_items, Int room, Int k, int* lengths, int* positions,
                            Int capacity, const Int* skipped_starts, const Int* skipped_items) {
    const Int row = blockIdx.x;
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    const Tile tile{first, stride, total, is_whole};
    const Shortlists lists{lengths, positions, capacity, skipped_starts, skipped_items};
    const bool takes_all = !has_list || lengths[row] > capacity;
    const Int waiting = takes_all ? count : lengths[row];
    double* scores = best_scores + row * room;
    Int* numbers = best_items + row * room;
    unsigned& added = block_counters[0];
    for (Int batch = 0; batch < waiting; batch += room - k) {
        if (threadIdx.x == 0) added = 0;
        __syncthreads();
        for (Int at = batch + threadIdx.x / WARP; at < lesser(batch + room - k, waiting); at += blockDim.x / WARP) {
            const Int position = takes_all ? at : positions[row * capacity + at], number = tile.number(position);
            if (takes_all && lists.skips(row, number)) continue;
            const double score = scorer(row, is_whole ? number : position, number);
            if (lane() == 0 && ranks_before(score, number, scores[k - 1], numbers[k - 1])) {
                const Int slot = k + atomicAdd(&added, 1u);
                scores[slot] = score, numbers[slot] = number;
            }
        }
        __syncthreads();
        const Int length = added ? k + added : 0;
        sort_in_block(
            length, [=](Int a, Int b) { return ranks_before(scores[a], numbers[a], scores[b], numbers[b]); },
            [=](Int a, Int b) { swap_entries(scores, a, b), swap_entries(numbers, a, b); });
        __syncthreads();
    }
    if (waiting && threadIdx.x == 0) lengths[row] = 0, atomicAdd(settled, Count(waiting));
}
