// A warp counts, into rows x 2, the candidates whose true score beats that of its row's first, and equals it.
// numbers is rows x count, and places says where those items lie.
template <typename Real>
__global__ void count_candidates(const double* queries, const double* query_norms, const Real* items,
                                 const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                                 const Int* places, const Int* numbers, Int rows, Int count, Int* out) {
    const Int row = warp_number();
    if (row >= rows) return;
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    const double first = scorer(row, places[row * count], numbers[row * count]);
    Int better = 0, tied = 0;
    for (Int at = row * count + 1; at < (row + 1) * count; ++at) {
        const double score = scorer(row, places[at], numbers[at]);
        better += score > first;
        tied += score == first;
    }
    if (lane() == 0) out[2 * row] = better, out[2 * row + 1] = tied;
}
