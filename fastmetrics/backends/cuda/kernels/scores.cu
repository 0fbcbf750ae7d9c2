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

// out[p] is the true score of query rows[p] and item columns[p], whose terms are row p of item_terms.
template <typename Real>
__global__ void score_pairs(const double* queries, const double* query_norms, const Int* rows, const Real* items,
                            const Int* columns, const double* item_terms, Int pairs, Int width, Int metric,
                            double* out) {
    const Int pair = warp_number();
    if (pair >= pairs) return;
    const double score = true_score(queries + rows[pair] * width, items + columns[pair] * width, width, metric,
                                    query_norms[rows[pair]], item_terms + pair * ITEM_TERMS);
    if (lane() == 0) out[pair] = score;
}

template <typename Entry>
__global__ void order_keys(const Entry* values, Int count, Int* out) {
    for (Int at = thread_number(); at < count; at += thread_count()) out[at] = order_key(values[at]);
}
