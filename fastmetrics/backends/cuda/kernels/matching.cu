// The lists of each row's matches, made from labels, and what the counts of ranks.cu say of them. A row has room from
// starts[row] for every item with its label, and fills that up to stops[row].

// A block lists its row's matches, in no order.
__global__ void list_matches(const Int* row_labels, const Int* item_labels, const Int* row_marks, const Int* item_marks,
                             const Int* removes_equal, Int rules, Int rows, Int total, const Int* starts, Int* stops,
                             Int* target_items) {
    const Int row = blockIdx.x, own_label = row_labels[row];
    const Sides sides{row_labels, item_labels, row_marks, item_marks, removes_equal, rules, rows, total};
    unsigned& listed = block_counters[0];
    if (threadIdx.x == 0) listed = 0;
    __syncthreads();
    for (Int base = threadIdx.x; base < total; base += READS * blockDim.x) {
        Int labels[READS];
#pragma unroll
        for (int read = 0; read < READS; ++read) labels[read] = item_labels[lesser(base + read * blockDim.x, total - 1)];
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            const Int item = base + read * blockDim.x;
            if (labels[read] != own_label || item >= total || sides.kind(row, item) != MATCH) continue;
            target_items[starts[row] + atomicAdd(&listed, 1u)] = item;
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) stops[row] = starts[row] + listed;
}

// By falling key, then by rising item. No two are equal in both, so the order in which they were listed is lost.
__device__ inline void sort_matches(Int* keys, Int* items, Int count) {
    __syncthreads();
    sort_in_block(
        count, [=](Int a, Int b) { return keys[a] != keys[b] ? keys[a] > keys[b] : items[a] < items[b]; },
        [=](Int a, Int b) { swap_entries(keys, a, b), swap_entries(items, a, b); });
}

// A block gives its row's matches the keys of their true scores, a warp to each, and puts them best first.
template <typename Real>
__global__ void score_matches(const double* queries, const double* query_norms, const Real* items,
                              const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                              const Int* starts, const Int* stops, Int* target_keys, Int* target_items) {
    const Int row = blockIdx.x, first = starts[row], stop = stops[row];
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    for (Int at = first + threadIdx.x / WARP; at < stop; at += blockDim.x / WARP) {
        const double score = scorer(row, target_items[at], target_items[at]);
        if (lane() == 0) target_keys[at] = order_key(score);
    }
    sort_matches(target_keys + first, target_items + first, stop - first);
}

// Likewise from a matrix of rows x columns, whose keys are inverted if lower is better.
template <typename Real>
__global__ void look_up_matches(const Real* matrix, Int columns, Int invert, const Int* starts, const Int* stops,
                                Int* target_keys, Int* target_items) {
    const Int row = blockIdx.x, first = starts[row], stop = stops[row];
    for (Int at = first + threadIdx.x; at < stop; at += blockDim.x) {
        const Int key = order_key(matrix[row * columns + target_items[at]]);
        target_keys[at] = invert ? ~key : key;
    }
    sort_matches(target_keys + first, target_items + first, stop - first);
}

// A thread takes the running sums of one row's changes (3 x entries), and writes how many wrong items stand before each
// match, and how many tie with it. The rows' results lie end to end, and stop at `ends`. The order of ties adds the sums
// of the changes `tie_changes`, unless that is 0.
__global__ void place_matches(const Int* changes, Int entries, const Int* starts, const Int* stops, const Int* ends,
                              Int rows, Int tie_changes, int* wrong_before, int* tied, unsigned char* has_ties) {
    for (Int row = thread_number(); row < rows; row += thread_count()) {
        const Int stop = stops[row], shift = ends[row] - stop;
        Int before = 0, equal = 0;
        bool is_tied = false;
        for (Int at = starts[row]; at < stop; ++at) {
            before += changes[at] + (tie_changes ? changes[tie_changes * entries + at] : 0);
            equal += changes[entries + at];
            wrong_before[at + shift] = int(before);
            if (equal) tied[at + shift] = int(equal), is_tied = true;
        }
        has_ties[row] = is_tied;
    }
}
