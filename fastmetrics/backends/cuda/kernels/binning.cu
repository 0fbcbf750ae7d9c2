// Pair counts. Each thread counts a run of equal pairs at once, into its block's shared histogram if there is one and
// else into the matrix. A launch has fewer than 2^32 pixels, so shared counters cannot overflow.

enum Destination { SHARED, GLOBAL };
enum Margin { HITS, TARGETS, PREDICTIONS, MARGINS };

struct Bins {
    Int classes, ignores, ignore_index, destination;
    Int first_pixel, image_size;  // 0 unless margins (images x MARGINS x classes) are wanted
    Count *matrix, *margins;
    Int* fault;
    Int target = 0, pred = 0, image = 0;
    unsigned length = 0;

    __device__ Bins(Int classes, Int ignores, Int ignore_index, Int destination, Int first_pixel, Int image_size,
                    Count* matrix, Count* margins, Int* fault)
        : classes(classes), ignores(ignores), ignore_index(ignore_index), destination(destination),
          first_pixel(first_pixel), image_size(image_size), matrix(matrix), margins(margins), fault(fault) {
        for (Int at = threadIdx.x; destination == SHARED && at < classes * classes; at += blockDim.x) block_counters[at] = 0;
        __syncthreads();
    }

    __device__ void refuse() const { atomicMin(fault, Int(-1)); }

    __device__ void end_run() const {
        if (!length || (ignores && target == ignore_index)) return;
        if (target < 0 || target >= classes || pred < 0 || pred >= classes) return refuse();
        if (destination == SHARED) atomicAdd(&block_counters[target * classes + pred], length);
        else atomicAdd(&matrix[target * classes + pred], Count(length));
        if (!image_size) return;
        Count* own = margins + image * MARGINS * classes;
        if (target == pred) atomicAdd(&own[HITS * classes + target], Count(length));
        atomicAdd(&own[TARGETS * classes + target], Count(length));
        atomicAdd(&own[PREDICTIONS * classes + pred], Count(length));
    }

    __device__ void add(Int pixel, Int new_target, Int new_pred, unsigned pixels = 1) {
        const Int new_image = image_size ? (first_pixel + pixel) / image_size : 0;
        if (new_target != target || new_pred != pred || new_image != image) {
            end_run();
            target = new_target, pred = new_pred, image = new_image, length = 0;
        }
        length += pixels;
    }

    __device__ void flush() const {
        end_run();
        __syncthreads();
        for (Int at = threadIdx.x; destination == SHARED && at < classes * classes; at += blockDim.x) {
            if (block_counters[at]) atomicAdd(&matrix[at], Count(block_counters[at]));
        }
    }
};

template <typename T>
struct alignas(16) Pack {
    static constexpr int SIZE = 16 / sizeof(T);
    T values[SIZE];

    // Tested a word at a time, as most packs of a mask are of one label.
    __device__ bool is_uniform() const {
        Count words[2];
        memcpy(words, values, 16);
        constexpr int BITS = 8 * sizeof(T) % 64;
        return words[0] == words[1] && words[0] >> BITS == (words[0] << BITS) >> BITS;
    }
};

// Both arrays start on a 16-byte boundary, and are read that many bytes at a time.
template <typename Label>
__global__ void count_labels(const Label* target, const Label* pred, Int pixels, Int classes, Int ignores,
                             Int ignore_index, Int destination, Int first_pixel, Int image_size, Count* matrix,
                             Count* margins, Int* fault, Int keeps, Int* kept_target, Int* kept_pred) {
    Bins bins(classes, ignores, ignore_index, destination, first_pixel, image_size, matrix, margins, fault);
    constexpr int SIZE = Pack<Label>::SIZE;
    for (Int pack = thread_number(); pack < pixels / SIZE; pack += thread_count()) {
        const Pack<Label> targets = reinterpret_cast<const Pack<Label>*>(target)[pack];
        const Pack<Label> preds = reinterpret_cast<const Pack<Label>*>(pred)[pack];
        if (!image_size && targets.is_uniform() && preds.is_uniform()) {
            bins.add(pack * SIZE, targets.values[0], preds.values[0], SIZE);
            continue;
        }
#pragma unroll
        for (int at = 0; at < SIZE; ++at) bins.add(pack * SIZE + at, targets.values[at], preds.values[at]);
    }
    for (Int pixel = thread_number(); keeps && pixel < pixels; pixel += thread_count()) {
        kept_target[pixel] = target[pixel], kept_pred[pixel] = pred[pixel];
    }
    const Int left_over = pixels / SIZE * SIZE + thread_number();
    if (left_over < pixels) bins.add(left_over, target[left_over], pred[left_over]);
    bins.flush();
}

// scores is images x width x plane, and the target starts at its pixel first_score. Without is_argmax, width is 1 and
// a score predicts 1 above the threshold. Neighbouring threads read neighbouring pixels of a plane.
template <typename Label, typename Entry>
__global__ void count_scores(const Label* target, const Entry* scores, Int first_score, Int width, Int plane,
                             Int is_argmax, double threshold, double least, double most, Int pixels, Int classes,
                             Int ignores, Int ignore_index, Int destination, Int first_pixel, Int image_size,
                             Count* matrix, Count* margins, Int* fault, Int keeps, Int* kept_target, Int* kept_pred) {
    Bins bins(classes, ignores, ignore_index, destination, first_pixel, image_size, matrix, margins, fault);
    for (Int pixel = thread_number(); pixel < pixels; pixel += thread_count()) {
        const Entry* own = scores + (first_score + pixel) / plane * width * plane + (first_score + pixel) % plane;
        const double first = widen(own[0]);
        bool is_sound = first >= least && first <= most;
        int pred = !is_argmax && first > threshold;
        auto highest = own_key(own[0]);
#pragma unroll 8
        for (int label = 1; label < int(width); ++label) {
            const Entry score = own[label * plane];
            is_sound = is_sound & !is_nan(score);
            if (own_key(score) > highest) pred = label, highest = own_key(score);
        }
        if (!is_sound) bins.refuse();
        bins.add(pixel, target[pixel], pred);
        if (keeps) kept_target[pixel] = target[pixel], kept_pred[pixel] = pred;
    }
    bins.flush();
}

// Near.of in primitives/binning.py: a warp takes one image's labels (images x positions), and fills its column of out.
__global__ void count_near(const Int* target, const Int* pred, Int images, Int positions, Int ignores, Int ignore_index,
                           const Int* reaches, Int reach_count, Count* out) {
    const Int image = warp_number();
    if (image >= images) return;
    target += image * positions, pred += image * positions;
    Count key = 0;
    for (Int at = lane(); at < positions; at += WARP) {
        Count bits = (Count(target[at]) * positions + at + 1) * 0x9E3779B97F4A7C15ULL;  // digests.mixed
        bits ^= bits >> 29;
        key += bits * (bits | 1);
    }
    atomicAdd(&out[image], key);
    if (lane() == 0) out[images + image] = positions;
    for (Int number = -1; number < reach_count; ++number) {
        const Int reach = number < 0 ? LARGEST_INT : reaches[number];
        double near = 0;
        for (Int at = lane(); at < positions; at += WARP) {
            const Int gap = target[at] - pred[at];
            near += !(ignores && target[at] == ignore_index) && gap < reach && -gap < reach;
        }
        near = warp_sum(near);
        if (lane() == 0) out[(3 + number) * images + image] = Count(near);
    }
}

// Labels that came as floats. Huge ones become a label that is never valid.
template <typename Real>
__global__ void whole_labels(const Real* labels, Int count, Int* out, Int* fault) {
    for (Int at = thread_number(); at < count; at += thread_count()) {
        const double label = widen(labels[at]);
        if (!(label - floor(label) == 0)) atomicMin(fault, Int(-1));
        out[at] = fabs(label) < 9e18 ? Int(label) : -LARGEST_INT;
    }
}

// cells is columns x 2 x 2. Each thread takes one column, and every `ways`-th row of it, so that neighbouring threads
// read neighbouring elements and count in registers.
template <typename Label, typename Entry>
__global__ void count_columns(const Label* target, const Entry* scores, Int rows, Int columns, Int ways,
                              double threshold, double least, double most, Int ignores, Int ignore_index, Count* cells,
                              Int* fault) {
    for (Int task = thread_number(); task < ways * columns; task += thread_count()) {
        Count own[4] = {0, 0, 0, 0};
        bool is_sound = true;
#pragma unroll 4
        for (Int at = task; at < rows * columns; at += ways * columns) {
            const double score = widen(scores[at]);
            const Int label = target[at];
            const bool counts = !(ignores && label == ignore_index);
            is_sound = is_sound & (score >= least && score <= most) & (!counts || label == 0 || label == 1);
            const int chosen = 2 * (label == 1) + (score > threshold);
#pragma unroll
            for (int cell = 0; cell < 4; ++cell) own[cell] += counts && cell == chosen;
        }
        if (!is_sound) atomicMin(fault, Int(-1));
#pragma unroll
        for (int cell = 0; cell < 4; ++cell) {
            if (own[cell]) atomicAdd(&cells[task % columns * 4 + cell], own[cell]);
        }
    }
}
