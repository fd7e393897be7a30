// What the threads of one block work out together. Every thread must take part, and each gets the same answer.

typedef long long Index;

constexpr int THREADS = 256, WARPS = THREADS / 32;
#define NOTHING (-__longlong_as_double(0x7ff0000000000000LL))

struct Best {
    double key;
    int place;

    __device__ void offer(double other_key, int other_place) {
        if (other_key > key || (other_key == key && other_place < place)) key = other_key, place = other_place;
    }
};

// It has one barrier, so two calls in a row need different slots.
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

// Always in the same order, so that a fit repeats exactly.
__device__ inline double sum_of_block(double term) {
    __shared__ double slots[WARPS];
    for (int lane = 16; lane; lane /= 2) term += __shfl_xor_sync(~0u, term, lane);
    __syncthreads();
    if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = term;
    __syncthreads();
    double total = 0;
    for (int warp = 0; warp < WARPS; warp++) total += slots[warp];
    return total;
}

struct Tally {
    int before, total;  // of the threads before this one; of all
};

__device__ inline Tally tally_of_block(int count) {
    __shared__ int counts[THREADS];
    __syncthreads();
    counts[threadIdx.x] = count;
    __syncthreads();
    Tally tally = {0, 0};
    for (int thread = 0; thread < THREADS; thread++) {
        if (thread == threadIdx.x) tally.before = tally.total;
        tally.total += counts[thread];
    }
    return tally;
}
