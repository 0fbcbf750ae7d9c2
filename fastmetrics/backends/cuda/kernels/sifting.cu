// How the pairs of a tile fall among bands of scores. A block takes a stretch of one row of products (rows x columns).
//
// A pair whose bounds lie between two bands is counted at once, in shared memory, as kinds x bands. The others are
// settled one after another by the whole warp. Those in a band are appended to kept_scores and kept_kinds, in no order;
// `kept` counts them, also past the capacity.

// Row r meets only the items after own_item + r.
template <typename Screen, typename Real>
__global__ void sift_products(const Screen* products, const double* query_terms, const double* addends,
                              Int has_addends, const double* queries, const double* query_norms, const Real* items,
                              const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                              Int is_whole, Count* settled, Int columns, Int first_item, Int stretch, Int own_item,
                              const Int* row_labels, const Int* item_labels, const Int* row_marks,
                              const Int* item_marks, const Int* removes_equal, Int rules, Int rows, Int total,
                              const double* low, const double* high, Int bands, Count* counts, Count* kept,
                              double* kept_scores, unsigned char* kept_kinds, Int capacity) {
    const Int stretches = (columns + stretch - 1) / stretch, row = blockIdx.x / stretches;
    const Int begin = blockIdx.x % stretches * stretch, end = lesser(begin + stretch, columns);
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    const Sides sides{row_labels, item_labels, row_marks, item_marks, removes_equal, rules, rows, total};
    const auto last_band_from = [=](double score) {
        return first_failing(0, bands, [=](Int band) { return low[band] <= score; }) - 1;
    };
    for (Int at = threadIdx.x; at < 2 * bands; at += blockDim.x) block_counters[at] = 0;
    __syncthreads();
    double terms[QUERY_TERMS];
    for (int term = 0; term < QUERY_TERMS; ++term) terms[term] = query_terms[row * QUERY_TERMS + term];
    const double lowest = low[0];
    Count own_settled = 0;
    for (Int base = begin; base < end; base += blockDim.x) {
        const Int column = lesser(base + threadIdx.x, end - 1), item = first_item + column;
        double score = screened_score(products[row * columns + column], terms, has_addends ? addends[column] : 0);
        const bool reaches = base + threadIdx.x < end && item > own_item + row && score + terms[BOUND] >= lowest;
        const Kind kind = reaches ? sides.kind(row, item) : NEITHER;
        Int band = kind == NEITHER ? -1 : last_band_from(score + terms[BOUND]);
        const bool is_open = band >= 0 && !(score - terms[BOUND] > high[band]);
        score = scorer.settle(is_open, score, row, base + threadIdx.x, first_item, is_whole);
        if (is_open) band = last_band_from(score), ++own_settled;
        if (band < 0) continue;
        if (!is_open || score > high[band]) {
            atomicAdd(&block_counters[kind * bands + band], 1u);
        } else if (const Count slot = atomicAdd(kept, Count(1)); slot < Count(capacity)) {
            kept_scores[slot] = score, kept_kinds[slot] = kind;
        }
    }
    if (own_settled) atomicAdd(settled, own_settled);
    __syncthreads();
    for (Int at = threadIdx.x; at < 2 * bands; at += blockDim.x) {
        if (block_counters[at]) atomicAdd(&counts[at], Count(block_counters[at]));
    }
}
