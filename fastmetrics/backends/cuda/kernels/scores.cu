// True scores of chosen pairs. Each row or pair has a warp, so a warp leaves as a whole.

// rows (count x width) -> out (count). NaN and infinity reach the sum, since no term is negative.
template <typename Real>
__global__ void norms(const Real* rows, Int count, Int width, double* out) {
    const Int row = warp_number();
    if (row >= count) return;
    const double sum = true_sum(rows + row * width, rows + row * width, width, false);
    if (lane() == 0) out[row] = sqrt(sum);
}

template <typename Real>
__global__ void widen_values(const Real* values, Int count, double* out) {
    for (Int at = thread_number(); at < count; at += thread_count()) out[at] = widen(values[at]);
}

// out[p] is the true score of query rows[p] and item numbers[p], which lies at places[p].
template <typename Real>
__global__ void score_pairs(const double* queries, const double* query_norms, const Real* items,
                            const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                            const Int* rows, const Int* places, const Int* numbers, Int pairs, double* out) {
    const Int pair = warp_number();
    if (pair >= pairs) return;
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    const double score = scorer(rows[pair], places[pair], numbers[pair]);
    if (lane() == 0) out[pair] = score;
}

template <typename Entry>
__global__ void order_keys(const Entry* values, Int count, Int* out) {
    for (Int at = thread_number(); at < count; at += thread_count()) out[at] = order_key(values[at]);
}
