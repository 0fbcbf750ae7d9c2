// The rank of each row's one label, as a classifier's top-k accuracy needs it.

// The outcomes of primitives/labels.py, and the tie rules in the order of labels.py.
constexpr Int IGNORED = -1, OUTSIDE = -2, HAS_NAN = -3;
enum Ties { BY_INDEX, PESSIMISTIC, OPTIMISTIC };

// scores (rows x classes) -> out (rows): how many other classes rank before the label. A row has a warp.
// The labels are copied beside that, so that one transfer brings both.
template <typename Entry>
__global__ void rank_labels(const Entry* scores, const Int* labels, Int rows, Int classes, Int ignores,
                            Int ignore_index, Int ties, Int* out, Int* copied_labels) {
    const Int row = warp_number();
    if (row >= rows) return;
    const Entry* own = scores + row * classes;
    const Int label = labels[row];
    const bool is_ignored = ignores && label == ignore_index, is_inside = label >= 0 && label < classes;
    const auto key = is_inside ? own_key(own[label]) : 0;
    const Int ties_before = ties == BY_INDEX ? label : ties == PESSIMISTIC ? classes : 0;
    Int before = 0;
    bool has_nan = false;
#pragma unroll 8
    for (Int column = lane(); column < classes; column += WARP) {
        const auto other = own_key(own[column]);
        before += other > key || (other == key && column != label && column < ties_before);
        has_nan = has_nan || is_nan(own[column]);
    }
    before = Int(warp_sum(double(before)));
    has_nan = __ballot_sync(ALL_LANES, has_nan);
    if (lane() == 0) copied_labels[row] = label;
    if (lane() == 0) out[row] = !is_ignored && !is_inside ? OUTSIDE : has_nan ? HAS_NAN : is_ignored ? IGNORED : before;
}
