// Rank counts. A block takes a stretch of one row of a tile, whose targets come best first.
//
// A competitor beats a tail of the targets, ties with a run before that, and precedes a tail of that run. So it makes
// a few changes to three arrays whose running sums, within the row, are the counts. They gather in shared memory when
// the row's targets fit there. Integer additions commute, so the order of threads changes nothing.

enum Change { BETTER, TIED, TIED_BEFORE, KINDS };

// Of one row: all items but those with its own label, those with a negative one, and those that it skips.
struct Competitors {
    const Int *item_labels, *skipped_items;
    Int own_label, first_skipped, stop_skipped;

    __device__ bool include(Int item) const {
        const Int label = item_labels[item];
        return label >= 0 && label != own_label && !is_listed(skipped_items, first_skipped, stop_skipped, item);
    }
};

struct Tally {
    const Int* keys;
    const Int* items;
    Count* changes;  // KINDS x entries
    Int entries, first, stop, worst;
    bool is_shared;

    __device__ Tally(const Int* starts, const Int* stops, Int row, const Int* keys, const Int* items, Count* changes, Int entries,
                     Int shared_targets)
        : keys(keys), items(items), changes(changes), entries(entries), first(starts[row]), stop(stops[row]),
          worst(stop > first ? keys[stop - 1] : 0), is_shared(stop - first <= shared_targets) {
        for (Int at = threadIdx.x; is_shared && at < KINDS * (stop - first); at += blockDim.x) block_counters[at] = 0;
        __syncthreads();
    }

    __device__ void change(int kind, Int entry, int by) const {
        if (entry == stop) return;
        if (is_shared) atomicAdd(&block_counters[kind * (stop - first) + entry - first], unsigned(by));
        else atomicAdd(&changes[kind * entries + entry], Count(Int(by)));
    }

    __device__ bool reaches_worst(Int key) const { return stop > first && key >= worst; }

    __device__ Int first_beaten(Int key) const {
        const Int* falling = keys;
        return first_failing(first, stop, [=](Int at) { return falling[at] >= key; });
    }

    __device__ void place(Int key, Int item) const {
        const Int beaten = first_beaten(key);
        change(BETTER, beaten, 1);
        if (beaten == first || keys[beaten - 1] != key) return;
        const Int *falling = keys, *rising = items;
        const Int tied = first_failing(first, beaten, [=](Int at) { return falling[at] > key; });
        change(TIED, tied, 1);
        change(TIED, beaten, -1);
        change(TIED_BEFORE, first_failing(tied, beaten, [=](Int at) { return rising[at] <= item; }), 1);
        change(TIED_BEFORE, beaten, -1);
    }

    __device__ void flush() const {
        __syncthreads();
        const Int targets = stop - first;
        for (Int at = threadIdx.x; is_shared && at < KINDS * targets; at += blockDim.x) {
            const int sum = int(block_counters[at]);
            if (sum) atomicAdd(&changes[at / targets * entries + first + at % targets], Count(Int(sum)));
        }
    }
};

// A block puts its row's targets best first: by falling key, then by rising item, then as they were listed.
__global__ void order_targets(const Int* starts, Int* keys, Int* items, Int* order) {
    const Int first = starts[blockIdx.x], count = starts[blockIdx.x + 1] - first;
    keys += first, items += first, order += first;
    sort_in_block(
        count,
        [=](Int a, Int b) { return keys[a] != keys[b] ? keys[a] > keys[b] : items[a] != items[b] ? items[a] < items[b] : order[a] < order[b]; },
        [=](Int a, Int b) { swap_entries(keys, a, b), swap_entries(items, a, b), swap_entries(order, a, b); });
}

// tile is rows x columns. Target keys are inverted if lower is better, as these are.
template <typename Entry>
__global__ void count_matrix(const Entry* tile, Int invert, Int* first_nan_row, Int columns, Int first_item,
                             Int stretch, const Int* starts, const Int* stops, const Int* target_keys,
                             const Int* target_items, Int entries, Int shared_targets, const Int* skipped_starts,
                             const Int* skipped_items, const Int* row_labels, const Int* item_labels, Count* changes) {
    const Int stretches = (columns + stretch - 1) / stretch, row = blockIdx.x / stretches;
    const Int begin = blockIdx.x % stretches * stretch, end = lesser(begin + stretch, columns);
    const Tally tally(starts, stops, row, target_keys, target_items, changes, entries, shared_targets);
    const Competitors competitors{item_labels, skipped_items, row_labels[row], skipped_starts[row], skipped_starts[row + 1]};
    for (Int base = begin + threadIdx.x; base < end; base += READS * blockDim.x) {
        Entry values[READS];
#pragma unroll
        for (int read = 0; read < READS; ++read) values[read] = tile[row * columns + lesser(base + read * blockDim.x, end - 1)];
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            const Int column = base + read * blockDim.x, item = first_item + column;
            const Int key = invert ? ~order_key(values[read]) : order_key(values[read]);
            if (is_nan(values[read])) atomicMin(first_nan_row, row);
            if (column < end && tally.reaches_worst(key) && competitors.include(item)) tally.place(key, item);
        }
    }
    tally.flush();
}

// As count_matrix, from a screen's products. A pair with no target inside its bounds is counted at once; the others
// are settled one after another by the whole warp. Loops are the same for all lanes, as warp operations need.
template <typename Screen, typename Real>
__global__ void count_screened(const Screen* products, const double* query_terms, const double* addends,
                               Int has_addends, const double* queries, const double* query_norms, const Real* items,
                               const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                               Int is_whole, Count* settled, Int columns, Int first_item, Int stretch,
                               const Int* starts, const Int* stops, const Int* target_keys, const Int* target_items,
                               Int entries, Int shared_targets, const Int* skipped_starts, const Int* skipped_items,
                               const Int* row_labels, const Int* item_labels, Count* changes) {
    const Int stretches = (columns + stretch - 1) / stretch, row = blockIdx.x / stretches;
    const Int begin = blockIdx.x % stretches * stretch, end = lesser(begin + stretch, columns);
    const Tally tally(starts, stops, row, target_keys, target_items, changes, entries, shared_targets);
    const Competitors competitors{item_labels, skipped_items, row_labels[row], skipped_starts[row], skipped_starts[row + 1]};
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    double terms[QUERY_TERMS];
    for (int term = 0; term < QUERY_TERMS; ++term) terms[term] = query_terms[row * QUERY_TERMS + term];
    Count own_settled = 0;
    for (Int base = begin; base < end; base += READS * blockDim.x) {
        Screen values[READS];
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            values[read] = products[row * columns + lesser(base + read * blockDim.x + threadIdx.x, end - 1)];
        }
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            const Int column = base + read * blockDim.x + threadIdx.x, item = first_item + column;
            const double score = screened_score(values[read], terms, has_addends && column < end ? addends[column] : 0);
            const Int upper = order_key(score + terms[BOUND]);
            bool is_open = false;
            if (column < end && tally.reaches_worst(upper) && competitors.include(item)) {
                const Int beaten = tally.first_beaten(order_key(score - terms[BOUND]));
                is_open = beaten > tally.first && target_keys[beaten - 1] <= upper;
                if (!is_open) tally.change(BETTER, beaten, 1);
            }
            const double own_score = scorer.settle(is_open, score, row, column, first_item, is_whole);
            if (is_open) tally.place(order_key(own_score), item);
            own_settled += is_open;
        }
    }
    if (own_settled) atomicAdd(settled, own_settled);
    tally.flush();
}
