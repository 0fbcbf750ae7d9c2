// For each positive, from the rising keys of both sides: the negatives below it, those equal to it, and the share of
// positives among the scores that are at least as high.
__global__ void place_positives(const Int* positives, Int positive_count, const Int* negatives, Int negative_count,
                                Int* below, Int* tied, double* precisions) {
    for (Int number = thread_number(); number < positive_count; number += thread_count()) {
        const Int key = positives[number];
        const Int lower = first_failing(0, negative_count, [=](Int at) { return negatives[at] < key; });
        const Int not_higher = first_failing(lower, negative_count, [=](Int at) { return negatives[at] <= key; });
        const Int found = positive_count - first_failing(0, number, [=](Int at) { return positives[at] < key; });
        below[number] = lower;
        tied[number] = not_higher - lower;
        precisions[number] = double(found) / double(found + negative_count - lower);
    }
}
