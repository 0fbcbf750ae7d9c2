// Widen and centre a count x width tile. The origin comes off first, so a large common value costs no precision.
template <typename Real>
__global__ void centre(const Real* samples, const double* origin, const double* offset, Int count, Int width,
                       double* out) {
    for (Int at = thread_number(); at < count * width; at += thread_count()) {
        out[at] = (widen(samples[at]) - origin[at % width]) - offset[at % width];
    }
}
