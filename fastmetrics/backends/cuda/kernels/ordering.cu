// Each positive's part in the sums of a Separation, from the rising keys of both sides: counts is 2 x positives, and
// terms 3 x positives. The CPU's _walk says why the last gives the negatives' squares.
__global__ void place_positives(const Int* positives, Int positive_count, const Int* negatives, Int negative_count,
                                Int* counts, double* terms) {
    for (Int number = thread_number(); number < positive_count; number += thread_count()) {
        const Int key = positives[number];
        const Int lower = first_failing(0, negative_count, [=](Int at) { return negatives[at] < key; });
        const Int not_higher = first_failing(lower, negative_count, [=](Int at) { return negatives[at] <= key; });
        const Int first_equal = first_failing(0, number, [=](Int at) { return positives[at] < key; });
        const Int found = positive_count - first_equal, tied = not_higher - lower;
        const double above = double(negative_count) - double(lower + not_higher) / 2;
        counts[number] = lower;
        counts[positive_count + number] = tied;
        terms[number] = double(found) / double(found + negative_count - lower);
        terms[positive_count + number] = above * above;
        terms[2 * positive_count + number] =
            double(2 * number + 1) * above - double(2 * (number - first_equal) + 1) * double(tied) / 4;
    }
}
