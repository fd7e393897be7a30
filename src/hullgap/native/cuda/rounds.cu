// One round of the block solver, apart from its kernel values: choosing a block as the CPU does, SMO on it, and the
// summary. All in float64. Compiled with REAL defined, the type of the coefficients that the kernel sums take.  A
// *side* is a group's risers, or its fallers with their gradients negated, so that on each the highest is the worst.
#include "teamwork.hpp"

constexpr int CAPACITY = 1024, PER_THREAD = CAPACITY / THREADS;
constexpr int MAX_GROUPS = 2, MAX_SIDES = 2 * MAX_GROUPS, SEEDS = 2;
constexpr double SNAP = 1e-13;  // a weight this near its bound, relative to the step, goes onto it

// All that the host reads after a round; SUMMARY in rounds.py has the same fields.
struct Summary {
    double extremes[MAX_SIDES];
    double biases[MAX_GROUPS];  // the mean gradient of the free variables
    double unsettled, free;
    double size, has_neighbours;
    double steps, changed, mass_gained, move_gained, change_mass, term_size;
};

// All the variables, and the places of the `count` active ones.
struct State {
    double *gradient, *dual;
    const double *lower, *upper;
    const Index *groups, *rows, *active;
    Index count;

    __device__ bool is_free(Index k) const { return dual[k] > lower[k] && dual[k] < upper[k]; }

    __device__ double key(Index k, int side) const {
        if (groups[k] != side / 2) return NOTHING;
        if (side % 2) return dual[k] > lower[k] ? -gradient[k] : NOTHING;
        return dual[k] < upper[k] ? gradient[k] : NOTHING;
    }

    // Whether it is free, or pushed away from its bound, if a free variable has a gradient from `low` to `high`.
    __device__ bool is_pushed(Index k, double low, double high) const {
        return (dual[k] < upper[k] && gradient[k] >= low) || (dual[k] > lower[k] && gradient[k] <= high);
    }
};

#define STATE                                                                                                \
    double *s_gradient, double *s_dual, const double *s_lower, const double *s_upper, const Index *s_groups, \
        const Index *s_rows, const Index *s_active, Index s_count, int groups, double *s_summary
#define UNPACK_STATE                                                                                 \
    const State state = {s_gradient, s_dual, s_lower, s_upper, s_groups, s_rows, s_active, s_count}; \
    Summary& summary = *(Summary*)s_summary

// Choosing a block

enum Extra { NO_EXTRA, SAMPLE, NEIGHBOURS };

__device__ inline double scrambled(Index place, Index turn) {
    unsigned long long bits = (place + 1) * 0x9E3779B97F4A7C15ULL + turn * 0xD1B54A32D192ED03ULL;
    bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93ULL;
    return (double)((bits ^ (bits >> 32)) >> 11);
}

// Variables are dealt into buckets, a thread to each, which nominates its best for one list. The first lists are the
// sides' worst violators. Any others are a sample of each side's violators, or the nearest to each seed.
extern "C" __global__ void nominate(STATE, int extra, double depth, Index turn, const double* seed_values, double* keys,
                                    Index* nominees) {
    UNPACK_STATE;
    const int buckets = gridDim.x * THREADS, bucket = blockIdx.x * THREADS + threadIdx.x, list = blockIdx.y;
    const int side = list % (2 * groups);
    const double violation = summary.extremes[side] + summary.extremes[side ^ 1];
    double best = NOTHING;
    Index nominee = -1;
    for (Index position = bucket; position < state.count; position += buckets) {
        const Index k = state.active[position];
        double key = state.key(k, side);
        if (list >= 2 * groups && extra == SAMPLE) {
            key = key > summary.extremes[side] - depth * violation ? scrambled(k, turn) : NOTHING;
        } else if (list >= 2 * groups) {
            const double bias = summary.biases[state.groups[k]];
            key = state.is_pushed(k, bias, bias) ? seed_values[position * SEEDS + side] : NOTHING;
        }
        if (key > best) best = key, nominee = k;
    }
    keys[list * buckets + bucket] = best;
    nominees[list * buckets + bucket] = nominee;
}

// Each nominee counts those ahead of it, which needs no sort. A list's first places are kept; -1 where it has ended.
extern "C" __global__ void rank_nominees(const double* keys, const Index* nominees, double* best_keys, Index* lists) {
    const int buckets = gridDim.x * THREADS, bucket = blockIdx.x * THREADS + threadIdx.x, list = blockIdx.y;
    const double* own = keys + list * buckets;
    const double key = own[bucket];
    int rank = 0;
    for (int other = 0; other < buckets; other++) rank += own[other] > key || (own[other] == key && other < bucket);
    for (int place = rank; place < CAPACITY; place += buckets) {
        best_keys[list * CAPACITY + place] = key;
        lists[list * CAPACITY + place] = place == rank ? nominees[list * buckets + bucket] : -1;
    }
}

struct Block {
    Index *places, *chosen_in;  // for each variable, the last turn in which it was chosen
    Index turn;
    int size;

    // Take up to `most` of the candidates, in their order. `candidate(i)` is a place, or -1.
    template <typename Candidate>
    __device__ void take(int most, Candidate candidate) {
        Index own[PER_THREAD];
        int count = 0;
        for (int i = 0; i < PER_THREAD; i++) {
            const Index k = candidate(threadIdx.x * PER_THREAD + i);
            if (k >= 0 && chosen_in[k] != turn) own[count++] = k;
        }
        const Tally tally = tally_of_block(count);
        for (int i = 0; i < count && tally.before + i < most; i++) {
            places[size + tally.before + i] = own[i];
            chosen_in[own[i]] = turn;
        }
        size += tally.total < most ? tally.total : most;
        __syncthreads();
    }
};

// The median of a spread of the active variables' values with a seed.
__device__ inline double typical_value(const double* seed_values, Index count, int seed) {
    __shared__ double sample[THREADS];
    __syncthreads();
    const double own = sample[threadIdx.x] = seed_values[threadIdx.x * count / THREADS * SEEDS + seed];
    __syncthreads();
    int rank = 0;
    for (int other = 0; other < THREADS; other++) {
        rank += sample[other] < own || (sample[other] == own && other < threadIdx.x);
    }
    return sum_of_block(rank == THREADS / 2 ? own : 0);
}

// Whether each seed has `share` neighbours, whose values are `contrast` times a typical one.
__device__ inline bool has_contrast(const double* keys, const Index* lists, int share, const double* seed_values,
                                    Index count, double contrast) {
    double near = 0, typical = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        if (share == 0 || lists[seed * CAPACITY + share - 1] < 0) return false;
        double own = 0;
        for (int i = threadIdx.x; i < share; i += THREADS) own += keys[seed * CAPACITY + i];
        near += sum_of_block(own) / share;
        typical += typical_value(seed_values, count, seed);
    }
    return near > contrast * typical && typical >= 0;
}

// The block is the seeds' neighbours, or else the last block's free variables and a sample; and the worst violators.
// What is left of `capacity` is padded with -1 as a place, and with a real row.
extern "C" __global__ void __launch_bounds__(THREADS)
    assemble(STATE, int extra, double extra_share, double contrast, Index turn, const double* seed_values,
             const double* keys, const Index* lists, const Index* last_places, int last_capacity, Index* chosen_in,
             int capacity, Index* places, Index* block_rows) {
    UNPACK_STATE;
    const int sides = 2 * groups, near_share = (int)(extra_share * capacity) / SEEDS;
    const Index* extras = lists + sides * CAPACITY;
    Block block = {places, chosen_in, turn, 0};
    auto take_from = [&](const Index* from, int count, int most) {
        for (int list = 0; list < count; list++) block.take(most, [&](int i) { return from[list * CAPACITY + i]; });
    };
    const bool is_whole = state.count <= capacity;
    const bool has_neighbours =
        !is_whole && extra == NEIGHBOURS &&
        has_contrast(keys + sides * CAPACITY, extras, near_share, seed_values, state.count, contrast);
    if (is_whole) {
        block.take(capacity, [&](int i) { return i < state.count ? state.active[i] : -1; });
    } else if (has_neighbours) {
        take_from(extras, SEEDS, near_share);
    } else {
        block.take(capacity / 2, [&](int i) {  // if there are too many, they take turns
            const Index k = i < last_capacity ? last_places[(i + (Index)scrambled(0, turn)) % last_capacity] : -1;
            return k >= 0 && state.is_free(k) ? k : -1;
        });
        if (extra == SAMPLE) take_from(extras, sides, (int)(extra_share * (capacity - block.size)) / sides);
    }
    if (!is_whole) take_from(lists, sides, (capacity - block.size) / sides);

    for (int i = threadIdx.x; i < capacity; i += THREADS) {
        if (i >= block.size) places[i] = -1;
        block_rows[i] = state.rows[i < block.size ? places[i] : state.active[0]];
    }
    if (threadIdx.x == 0) summary.size = block.size, summary.has_neighbours = has_neighbours;
}

// Solving it

struct Limits {
    double tolerance, fraction;
    int max_steps;
    double least_curvature;
};

// The steps of cpu/smo.cpp, on a block's variables in shared memory. Returns their number.
__device__ inline int take_steps(const State& state, const Index* places, int size, int groups, const double* table,
                                 int stride, const Limits& limits, double* weights) {
    __shared__ double gradient[CAPACITY], lower[CAPACITY], upper[CAPACITY], diagonal[CAPACITY];
    __shared__ char group_of[CAPACITY];
    __shared__ Best slots[3][WARPS];
    for (int k = threadIdx.x; k < size; k += THREADS) {
        const Index place = places[k];
        gradient[k] = state.gradient[place], weights[k] = state.dual[place];
        lower[k] = state.lower[place], upper[k] = state.upper[place];
        diagonal[k] = table[k * stride + k], group_of[k] = (char)state.groups[place];
    }
    int taken = 0;
    double entry = 0;
    for (int group = 0, settled = 0; settled < groups && taken < limits.max_steps; group = (group + 1) % groups) {
        Best riser = {NOTHING, 0}, faller = {NOTHING, 0};
        for (int k = threadIdx.x; k < size; k += THREADS) {
            if (group_of[k] == group && weights[k] < upper[k]) riser.offer(gradient[k], k);
            if (group_of[k] == group && weights[k] > lower[k]) faller.offer(-gradient[k], k);
        }
        riser = best_of_block(riser, slots[0]);
        faller = best_of_block(faller, slots[1]);
        const double violation = riser.key + faller.key;
        if (taken < groups && violation > entry) entry = violation;
        if (!(violation > limits.tolerance && violation > limits.fraction * entry)) {
            settled++;
            continue;
        }

        const int i = riser.place;
        const double* row_i = table + i * stride;
        Best partner = {0, faller.place};
        for (int k = threadIdx.x; k < size; k += THREADS) {
            const double slope = riser.key - gradient[k];
            const double curvature = fmax(diagonal[i] + diagonal[k] - 2 * row_i[k], limits.least_curvature);
            if (group_of[k] == group && weights[k] > lower[k] && slope > 0) partner.offer(slope / curvature * slope, k);
        }
        const int j = best_of_block(partner, slots[2]).place;
        const double* row_j = table + j * stride;
        const double curvature = fmax(diagonal[i] + diagonal[j] - 2 * row_i[j], limits.least_curvature);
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
    return taken;
}

// Solves the block in one thread block, and lists what changed as the terms of a kernel sum: their rows, their number,
// and two lines of `capacity` coefficients. The second sums the terms' sizes, for the bound on a float32 sum's error.
extern "C" __global__ void __launch_bounds__(THREADS)
    optimise(STATE, const double* table, const Index* places, int capacity, double tolerance, double fraction,
             int max_steps, double least_curvature, const double* scales, const double* anchor,
             const double* error_factors, Index* changed_rows, Index* changed_count, REAL* coefficients) {
    UNPACK_STATE;
    __shared__ double weights[CAPACITY];
    const int size = (int)summary.size;
    const int steps = take_steps(state, places, size, groups, table, capacity,
                                 {tolerance, fraction, max_steps, least_curvature}, weights);

    int count = 0;
    for (int k = threadIdx.x; k < size; k += THREADS) count += weights[k] != state.dual[places[k]];
    const Tally tally = tally_of_block(count);
    double mass_gained = 0, move_gained = 0, change_mass = 0, term_size = 0;
    for (int k = threadIdx.x, slot = tally.before; k < size; k += THREADS) {
        const Index place = places[k];
        const double before = state.dual[place], after = weights[k], scale = scales[place];
        if (after == before) continue;
        const double move_before = (before - anchor[place]) * scale, move_after = (after - anchor[place]) * scale;
        const double own_size = fabs(after - before) * error_factors[place];
        mass_gained += (fabs(after) - fabs(before)) * scale;
        move_gained += move_after * move_after - move_before * move_before;
        change_mass += fabs(after - before) * scale;
        term_size += own_size;
        changed_rows[slot] = state.rows[place];
        coefficients[slot] = (REAL)(after - before), coefficients[capacity + slot] = (REAL)own_size;
        state.dual[place] = after;
        slot++;
    }
    mass_gained = sum_of_block(mass_gained), move_gained = sum_of_block(move_gained);
    change_mass = sum_of_block(change_mass), term_size = sum_of_block(term_size);
    if (threadIdx.x == 0) {
        summary.steps = steps, summary.changed = tally.total, *changed_count = tally.total;
        summary.mass_gained = mass_gained, summary.move_gained = move_gained;
        summary.change_mass = change_mass, summary.term_size = term_size;
    }
}

// The summary of the gradient

// What one thread block finds among its share of the active variables.
struct Findings {
    double extremes[MAX_SIDES], places[MAX_SIDES], free_sums[MAX_GROUPS], free_counts[MAX_GROUPS];
};

// Takes the kernel sums [part, line, row] off the gradient, if there are any parts, and finds its extremes. Twins own
// the same row. With one line every gradient has the same terms' size.
extern "C" __global__ void __launch_bounds__(THREADS)
    update(STATE, const double* sums, int parts, int lines, Index row_count, const Index* owners, double* term_sizes,
           double* all_findings) {
    UNPACK_STATE;
    __shared__ Best slots[MAX_SIDES][WARPS];
    Best best[MAX_SIDES];
    double free_sums[MAX_GROUPS] = {}, free_counts[MAX_GROUPS] = {};
    for (int side = 0; side < MAX_SIDES; side++) best[side] = {NOTHING, 0};
    for (Index position = blockIdx.x * THREADS + threadIdx.x; position < state.count; position += gridDim.x * THREADS) {
        const Index k = state.active[position];
        double change = 0, size = parts > 0 && lines == 1 ? summary.term_size : 0;
        for (int part = 0; part < parts; part++) {
            const double* own = sums + part * lines * row_count + owners[position];
            change += own[0];
            if (lines > 1) size += own[row_count];
        }
        state.gradient[k] -= change, term_sizes[k] += size;
        for (int side = 0; side < MAX_SIDES; side++) best[side].offer(state.key(k, side), (int)k);
        for (int group = 0; group < MAX_GROUPS; group++) {
            if (state.groups[k] == group && state.is_free(k))
                free_sums[group] += state.gradient[k], free_counts[group]++;
        }
    }
    Findings findings;
    for (int side = 0; side < MAX_SIDES; side++) {
        const Best found = best_of_block(best[side], slots[side]);
        findings.extremes[side] = found.key, findings.places[side] = found.place;
    }
    for (int group = 0; group < MAX_GROUPS; group++) {
        findings.free_sums[group] = sum_of_block(free_sums[group]);
        findings.free_counts[group] = sum_of_block(free_counts[group]);
    }
    if (threadIdx.x == 0) ((Findings*)all_findings)[blockIdx.x] = findings;
    if (threadIdx.x == 0 && blockIdx.x == 0) summary.unsettled = 0;
}

// Joins the findings of the same grid, of at most THREADS blocks, and marks the variables that a shrink would keep.
// The seeds are the worst riser and the worst faller of the group in which those are furthest apart.
extern "C" __global__ void __launch_bounds__(THREADS)
    summarise(STATE, const double* all_findings, bool* is_unsettled, Index* seed_rows) {
    UNPACK_STATE;
    __shared__ Best slots[MAX_SIDES][WARPS];
    const bool has_own = threadIdx.x < gridDim.x;
    const Findings& own = ((const Findings*)all_findings)[has_own ? threadIdx.x : 0];
    Best worst[MAX_SIDES];
    for (int side = 0; side < MAX_SIDES; side++) {
        worst[side] = best_of_block({own.extremes[side], (int)own.places[side]}, slots[side]);
    }
    int unsettled = 0;
    for (Index position = blockIdx.x * THREADS + threadIdx.x; position < state.count; position += gridDim.x * THREADS) {
        const Index k = state.active[position], side = 2 * state.groups[k];
        unsettled += is_unsettled[position] = state.is_pushed(k, -worst[side + 1].key, worst[side].key);
    }
    const double in_block = sum_of_block(unsettled);
    if (threadIdx.x == 0) atomicAdd(&summary.unsettled, in_block);  // whole numbers, so the order does not matter
    if (blockIdx.x > 0) return;

    double free = 0;
    for (int group = 0; group < MAX_GROUPS; group++) {
        const double count = sum_of_block(has_own ? own.free_counts[group] : 0);
        const double total = sum_of_block(has_own ? own.free_sums[group] : 0);
        if (threadIdx.x == 0) summary.biases[group] = total / fmax(count, 1.0);
        free += count;
    }
    if (threadIdx.x > 0) return;
    summary.free = free;
    for (int side = 0; side < MAX_SIDES; side++) summary.extremes[side] = worst[side].key;
    const int first = worst[2].key + worst[3].key > worst[0].key + worst[1].key ? 2 : 0;
    for (int seed = 0; seed < SEEDS && state.count > 0; seed++) seed_rows[seed] = state.rows[worst[first + seed].place];
}
