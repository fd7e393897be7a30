// One round of the block solver: finding the worst violators, and SMO on a block of them. All in float64.

typedef long long Index;

constexpr int THREADS = 256, WARPS = THREADS / 32, CAPACITY = 1024;
constexpr double SNAP = 1e-13;  // a weight this near its bound, relative to the step, goes onto it
#define NOTHING (-__longlong_as_double(0x7ff0000000000000LL))

struct Best {
    double key;
    int place;

    __device__ void offer(double other_key, int other_place) {
        if (other_key > key || (other_key == key && other_place < place)) key = other_key, place = other_place;
    }
};

// Every thread gets the same answer. Two calls in a row need different slots.
__device__ inline Best best_of_block(Best best, Best* slots) {
    for (int lane = 16; lane; lane /= 2) {
        const double key = __shfl_xor_sync(~0u, best.key, lane);
        best.offer(key, __shfl_xor_sync(~0u, best.place, lane));
    }
    if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = best;
    __syncthreads();
    for (int warp = 0; warp < WARPS; warp++) best.offer(slots[warp].key, slots[warp].place);
    return best;
}

// The steps of cpu/smo.cpp, in one thread block. The new weights go into all_weights and
// into out, followed by the number of steps.
extern "C" __global__ void __launch_bounds__(THREADS) optimise(
    const double* table, const Index* places, int size, const double* all_gradient, double* all_weights,
    const double* all_lower, const double* all_upper, const Index* all_groups, int groups, double tolerance,
    double fraction, int max_steps, double least_curvature, double* out) {
    __shared__ double gradient[CAPACITY], weights[CAPACITY], lower[CAPACITY], upper[CAPACITY], diagonal[CAPACITY];
    __shared__ char group_of[CAPACITY];
    __shared__ Best slots[3][WARPS];
    for (int k = threadIdx.x; k < size; k += THREADS) {
        const Index place = places[k];
        gradient[k] = all_gradient[place], weights[k] = all_weights[place];
        lower[k] = all_lower[place], upper[k] = all_upper[place];
        diagonal[k] = table[k * size + k], group_of[k] = (char)all_groups[place];
    }
    int taken = 0;
    double entry = 0;
    for (int group = 0, settled = 0; settled < groups && taken < max_steps; group = (group + 1) % groups) {
        Best riser = {NOTHING, 0}, faller = {NOTHING, 0};
        for (int k = threadIdx.x; k < size; k += THREADS) {
            if (group_of[k] == group && weights[k] < upper[k]) riser.offer(gradient[k], k);
            if (group_of[k] == group && weights[k] > lower[k]) faller.offer(-gradient[k], k);
        }
        riser = best_of_block(riser, slots[0]);
        faller = best_of_block(faller, slots[1]);
        const double violation = riser.key + faller.key;
        if (taken < groups && violation > entry) entry = violation;
        if (!(violation > tolerance && violation > fraction * entry)) {
            settled++;
            continue;
        }

        const int i = riser.place;
        const double* row_i = table + i * size;
        Best partner = {0, faller.place};
        for (int k = threadIdx.x; k < size; k += THREADS) {
            const double slope = riser.key - gradient[k];
            const double curvature = fmax(diagonal[i] + diagonal[k] - 2 * row_i[k], least_curvature);
            if (group_of[k] == group && weights[k] > lower[k] && slope > 0) partner.offer(slope / curvature * slope, k);
        }
        const int j = best_of_block(partner, slots[2]).place;
        const double* row_j = table + j * size;
        const double curvature = fmax(diagonal[i] + diagonal[j] - 2 * row_i[j], least_curvature);
        const double room_i = upper[i] - weights[i], room_j = weights[j] - lower[j];
        const double step = fmin((riser.key - gradient[j]) / curvature, fmin(room_i, room_j));
        __syncthreads();
        for (int k = threadIdx.x; k < size; k += THREADS) {
            gradient[k] -= (row_i[k] - row_j[k]) * step;
            if (k == i) weights[k] = room_i - step <= SNAP * step ? upper[k] : weights[k] + step;
            if (k == j) weights[k] = room_j - step <= SNAP * step ? lower[k] : weights[k] - step;
        }
        settled = 0, taken++;
    }
    for (int k = threadIdx.x; k < size; k += THREADS) out[k] = all_weights[places[k]] = weights[k];
    if (threadIdx.x == 0) out[size] = taken;
}

// Rows are dealt into buckets, a thread to each. The grid's second axis is the side: a group's risers,
// then its fallers, whose keys are negated. out[0, side, bucket] is the best key and out[1, ...] its row;
// out[2, ...] counts the rows that are unsettled against `band`, the last survey's best key of each side.
extern "C" __global__ void nominate(
    Index count, const double* gradient, const double* weights, const double* lower, const double* upper,
    const Index* groups, const double* band, double* out) {
    const int buckets = gridDim.x * blockDim.x, bucket = blockIdx.x * blockDim.x + threadIdx.x, side = blockIdx.y;
    double best = NOTHING;
    Index where = 0, unsettled = 0;
    for (Index k = bucket; k < count; k += buckets) {
        if (groups[k] != side / 2) continue;
        const bool rises = weights[k] < upper[k], falls = weights[k] > lower[k];
        const double key = side % 2 ? -gradient[k] : gradient[k];
        if ((side % 2 ? falls : rises) && key > best) best = key, where = k;
        if (side % 2 == 0) unsettled += (rises && key >= -band[side + 1]) || (falls && key <= band[side]);
    }
    const int slot = side * buckets + bucket, layer = gridDim.y * buckets;
    out[slot] = best, out[layer + slot] = (double)where, out[2 * layer + slot] = (double)unsettled;
}

// Each nominee counts those ahead of it, which needs no sort of the rows. out[side] is the `most` best
// rows in order (-1 once there are none), then the best key, then the count of unsettled rows.
extern "C" __global__ void rank_nominees(const double* nominees, int most, double* out) {
    const int buckets = gridDim.x * blockDim.x, bucket = blockIdx.x * blockDim.x + threadIdx.x, side = blockIdx.y;
    const int layer = gridDim.y * buckets;
    const double* keys = nominees + side * buckets;
    const double key = keys[bucket];
    int rank = 0;
    for (int other = 0; other < buckets; other++) rank += keys[other] > key || (keys[other] == key && other < bucket);
    double* line = out + side * (most + 2);
    if (rank < most) line[rank] = key > NOTHING ? keys[layer + bucket] : -1;
    if (rank == 0) {
        double unsettled = 0;
        for (int other = 0; other < buckets; other++) unsettled += keys[2 * layer + other];
        line[most] = key, line[most + 1] = unsettled;
    }
}
