// A warp counts, into rows x 2, the candidates whose true cosine beats that of its row's first, and equals it.
// places is rows x count, and indexes items and item_terms.
template <typename Real>
__global__ void count_candidates(const double* queries, const double* query_norms, const Real* items,
                                 const double* item_terms, const Int* places, Int rows, Int count, Int width,
                                 Int* out) {
    const Int row = warp_number();
    if (row >= rows) return;
    double first = 0;
    Int better = 0, tied = -1;
    for (Int candidate = 0; candidate < count; ++candidate) {
        const Int place = places[row * count + candidate];
        const double cosine = true_score(queries + row * width, items + place * width, width, COSINE, query_norms[row],
                                         item_terms + place * ITEM_TERMS);
        if (candidate == 0) first = cosine;
        better += cosine > first;
        tied += cosine == first;
    }
    if (lane() == 0) out[2 * row] = better, out[2 * row + 1] = tied;
}
