// Which pairs of a tile are in the ball of their row or of their item. A block takes a stretch of one row of products
// (rows x columns).
//
// A pair whose bounds lie on one side of both floors is decided at once. The others are settled one after another by
// the whole warp. Flags only ever go from 0 to -1.
template <typename Screen, typename Real>
__global__ void count_inside(const Screen* products, const double* query_terms, const double* addends, Int has_addends,
                             const double* queries, const double* query_norms, const Real* items,
                             const double* item_norms, const double* bias, Int has_bias, Int width, Int metric,
                             Int is_whole, Count* settled, Int columns, Int first_item, Int stretch,
                             const double* row_floors, const double* item_floors, const Int* item_weights,
                             Count* weights, Int* item_flags, Int* row_flags) {
    const Int stretches = (columns + stretch - 1) / stretch, row = blockIdx.x / stretches;
    const Int begin = blockIdx.x % stretches * stretch, end = lesser(begin + stretch, columns);
    const Scorer<Real> scorer{queries, query_norms, items, item_norms, bias, has_bias, width, metric};
    double terms[QUERY_TERMS];
    for (int term = 0; term < QUERY_TERMS; ++term) terms[term] = query_terms[row * QUERY_TERMS + term];
    const double row_floor = row_floors[row];
    Count own_settled = 0, own_weight = 0;
    bool is_row_held = false;
    for (Int base = begin; base < end; base += blockDim.x) {
        const bool is_pair = base + threadIdx.x < end;
        const Int column = lesser(base + threadIdx.x, end - 1), item = first_item + column;
        const double item_floor = item_floors[item];
        double score = screened_score(products[row * columns + column], terms, has_addends ? addends[column] : 0);
        const auto straddles = [&](double floor) { return score + terms[BOUND] > floor && !(score - terms[BOUND] > floor); };
        const bool is_open = is_pair && (straddles(row_floor) || straddles(item_floor));
        score = scorer.settle(is_open, score, row, base + threadIdx.x, first_item, is_whole);
        own_settled += is_open;
        is_row_held = is_row_held || (is_pair && score > item_floor);
        if (is_pair && score > row_floor) {
            own_weight += item_weights[item];
            atomicMin(&item_flags[item], Int(-1));
        }
    }
    if (own_settled) atomicAdd(settled, own_settled);
    if (own_weight) atomicAdd(&weights[row], own_weight);
    if (is_row_held) atomicMin(&row_flags[row], Int(-1));
}
