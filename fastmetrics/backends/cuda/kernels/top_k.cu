// The best k items of each row. A warp owns a row's list, which is in order and padded with -1 and minus infinity.
//
// Items arrive by rising index, so a later one must beat the k-th score outright, and goes after its equals.

// Every lane reads its two neighbours before any lane writes, from the end of the list towards the new entry.
__device__ inline void insert(double* scores, Int* items, Int k, double score, Int item) {
    for (Int base = (k - 1) / WARP * WARP; base >= 0; base -= WARP) {
        const Int place = base + lane();
        const bool moves = place < k && scores[place] < score;
        const bool shifts = moves && place > 0 && scores[place - 1] < score;
        const double new_score = shifts ? scores[place - 1] : score;
        const Int new_item = shifts ? items[place - 1] : item;
        const bool goes_on = __ballot_sync(ALL_LANES, shifts) & 1u;
        __syncwarp();
        if (moves) scores[place] = new_score, items[place] = new_item;
        __syncwarp();
        if (!goes_on) return;
    }
}

// products is rows x columns; best_scores and best_items are rows x k.
template <typename Screen, typename Real>
__global__ void keep_best(const Screen* products, const double* queries, const double* query_terms, const Real* items,
                          const double* item_terms, const double* addends, Int has_addends, Int width, Int metric,
                          Count* settled, Int columns, Int first_item, Int rows, Int k, const Int* skipped_starts,
                          const Int* skipped_items, double* best_scores, Int* best_items) {
    const Int row = warp_number();
    if (row >= rows) return;
    double terms[QUERY_TERMS];
    for (int term = 0; term < QUERY_TERMS; ++term) terms[term] = query_terms[row * QUERY_TERMS + term];
    double* scores = best_scores + row * k;
    double floor = scores[k - 1];
    Count in_vain = 0;
    for (Int base = 0; base < columns; base += READS * WARP) {
        Screen values[READS];
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            values[read] = products[row * columns + lesser(base + read * WARP + lane(), columns - 1)];
        }
#pragma unroll
        for (int read = 0; read < READS; ++read) {
            const Int column = base + read * WARP + lane();
            const double addend = has_addends && column < columns ? addends[column] : 0;
            const double upper = screened_score(values[read], terms, addend) + terms[BOUND];
            bool is_open = column < columns && upper > floor &&
                           !is_listed(skipped_items, skipped_starts[row], skipped_starts[row + 1], first_item + column);
            while (const unsigned open = __ballot_sync(ALL_LANES, is_open && upper > floor)) {
                const int owner = __ffs(open) - 1;
                const Int other = column - lane() + owner;
                const double exact = true_score(queries + row * width, items + other * width, width, metric,
                                                terms[QUERY_NORM], item_terms + other * ITEM_TERMS);
                if (exact > floor) {
                    insert(scores, best_items + row * k, k, exact, first_item + other);
                    floor = scores[k - 1];
                } else {
                    ++in_vain;
                }
                is_open = is_open && lane() != owner;
            }
        }
    }
    if (in_vain && lane() == 0) atomicAdd(settled, in_vain);
}
