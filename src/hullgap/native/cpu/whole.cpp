#include "whole.hpp"

#include <atomic>
#include <optional>
#include <type_traits>

#include "gathered.hpp"
#include "smo.hpp"
#include "stored_sums.hpp"

namespace {

constexpr Index NO_PROBLEM = -1;

// What all the lanes read, and the shelves that they share.
template <typename Real>
struct Common {
    Common(const Matrix& matrix, const Float32Bounds* bounds, const Batch& batch, const BatchState& state,
           const StorePlan& plan)
        : matrix(matrix),
          bounds(bounds ? *bounds : Float32Bounds{}),
          batch(batch),
          state(state),
          plan(plan),
          shelves(plan.shelf_count),
          shelf_room(shelves_size(plan)) {
        for (Index shelf = 0; shelf < plan.shelf_count; shelf++) {
            const Index count = plan.shelf_sizes[shelf];
            shelves[shelf].values = shelf_room.take(count * line_stride<Real>(count));
            shelves[shelf].lines.resize(count);
        }
        for (Index k = 0; k < plan.problem_count; k++) {
            const Layout<Real> layout = layout_of(plan.problems[k]);
            most_variables = std::max(most_variables, layout.end());
            room_size = std::max(room_size, layout.room_for(plan.most_rows));
        }
    }

    static Index shelves_size(const StorePlan& plan) {
        Index size = 0;
        for (Index k = 0; k < plan.shelf_count; k++)
            size += plan.shelf_sizes[k] * line_stride<Real>(plan.shelf_sizes[k]);
        return size;
    }

    Layout<Real> layout_of(Index problem) {
        const Index size = batch.starts[problem + 1] - batch.starts[problem];
        if (!plan.has_twins && !plan.first_sizes) return Layout<Real>::in_one_part(size);
        const Index first_size = plan.has_twins ? size / 2 : plan.first_sizes[problem];
        const auto shelf_of = [&](int side) {
            const Index shelf = plan.has_twins ? plan.shelf_count : plan.shelf_of[MAX_PARTS * problem + side];
            return shelf < plan.shelf_count ? &shelves[shelf] : nullptr;
        };
        const Part<Real> first = {0, first_size, shelf_of(0)};
        const Part<Real> second = {in_whole_vectors<Real>(first_size), size - first_size, shelf_of(1)};
        return {{first, second}, MAX_PARTS, plan.has_twins != 0};
    }

    const Matrix matrix;
    const Float32Bounds bounds;
    const Batch batch;
    const BatchState state;
    const StorePlan plan;
    std::vector<Shelf<Real>> shelves;
    Room<Real> shelf_room;
    Index most_variables = 0;
    Index room_size = 0;
};

// For each variable of a layout, its place in the batch. One that only fills up a vector repeats the one before it.
template <typename Real>
std::vector<Index> places_in_batch(const Layout<Real>& layout, Index start) {
    std::vector<Index> places;
    places.reserve(layout.end());
    for (int part = 0; part < layout.count; part++) {
        while (Index(places.size()) < layout.parts[part].first) places.push_back(places.back());
        const Index first = start + (layout.are_twins ? part : part * layout.parts[0].count);
        const Index step = layout.are_twins ? 2 : 1;
        for (Index k = 0; k < layout.parts[part].count; k++) places.push_back(first + k * step);
    }
    return places;
}

// Solves problems one at a time. It holds the kernel rows of one that is paused.
template <typename Real>
class Lane {
public:
    Lane(Common<Real>& common, Index threads)
        : common(common),
          threads(threads),
          smo(common.matrix, common.most_variables, common.batch.variables.group_count, common.room_size, threads) {}

    Index problem() const { return own_problem; }
    void drop() { own_problem = NO_PROBLEM; }

    void begin(Index problem) {
        own_problem = problem;
        const Layout<Real> layout = common.layout_of(problem);
        places = places_in_batch(layout, common.batch.starts[problem]);
        own.emplace(common.batch.variables, places.data(), layout.end(), common.state.dual, common.state.gradient);
        for (Index k = layout.parts[0].count; layout.count > 1 && k < layout.parts[1].first; k++) {
            own->lower[k] = own->upper[k] = own->dual[k] = 0;
        }
        smo.reset(own->variables, layout, common.plan.most_rows, own->dual.data());
        earlier_steps = common.state.steps[problem];
        first_dual.clear();
    }

    // Go on until the problem ends, or has had `problem_work`. Return the work done.
    double advance(StopRule rule, double problem_work) {
        const double work_before = smo.work(rule);
        const double most_work = rule.max_work;
        rule.max_steps -= earlier_steps;
        rule.max_work = std::min(most_work, work_before + problem_work);
        const Ending ending = run(rule);

        const bool may_go_on = ending == Ending::OUT_OF_WORK && smo.work(rule) < most_work;
        const Stage stage = ending == Ending::DONE ? SOLVED : may_go_on ? PAUSED : GIVEN_UP;
        if (stage == SOLVED) write_gradient(rule);
        hand_back(own->dual, common.state.dual);
        common.state.steps[own_problem] = earlier_steps + smo.steps();
        common.state.stages[own_problem] = stage;
        if (stage != PAUSED) drop();
        return smo.work(rule) - work_before;
    }

private:
    Expansion<Real> expansion() const { return {smo.rows(), own->variables, own->dual.data()}; }

    Ending run(const StopRule& rule) {
        if (first_dual.empty()) {
            if (const Ending ending = smo.compute_first_rows(rule); ending != Ending::DONE) return ending;
            sum_gradient(expansion(), threads, own->gradient.data());
            smo.load_gradient(own->gradient.data());
            first_dual = own->dual;
        }
        return rule.is_sparing ? smo.run_sparingly(rule) : smo.run(rule);
    }

    // It is summed afresh, since a weight that a far row once had leaves its rounding in SMO's own gradient.
    void write_gradient(const StopRule& rule) {
        std::vector<double> gradient = own->gradient;
        std::vector<double> error(gradient.size());
        if constexpr (std::is_same_v<Real, float>) {
            sum_gradient_with_bound(expansion(), common.matrix.rows, common.bounds, smo.unit(rule), threads,
                                    gradient.data(), error.data());
        } else if (smo.steps() > 0) {
            sum_gradient(expansion(), threads, gradient.data());
        }
        double squared_move = 0;
        for (std::size_t k = 0; k < gradient.size(); k++) {
            squared_move += (own->dual[k] - first_dual[k]) * (own->gradient[k] - gradient[k]);
        }
        common.state.squared_moves[own_problem] = squared_move;
        hand_back(gradient, common.state.gradient);
        hand_back(error, common.state.error);
    }

    void hand_back(const std::vector<double>& values, double* of_batch) const {
        const Layout<Real>& layout = smo.rows().layout();
        for (int part = 0; part < layout.count; part++) {
            const Index first = layout.parts[part].first;
            for (Index k = first; k < first + layout.parts[part].count; k++) of_batch[places[k]] = values[k];
        }
    }

    Common<Real>& common;
    const Index threads;
    Smo<Real> smo;

    Index own_problem = NO_PROBLEM;
    Index earlier_steps = 0;
    std::vector<Index> places;
    std::optional<Gathered> own;     // with the gradient that it had at the start
    std::vector<double> first_dual;  // empty until that gradient is known
};

template <typename Real>
class ProblemsIn : public WholeProblems {
public:
    ProblemsIn(const Matrix& matrix, const Float32Bounds* bounds, const Batch& batch, const BatchState& state,
               const StorePlan& plan)
        : common(matrix, bounds, batch, state, plan), lanes(plan.lanes) {}

    void solve_some(const Index* chosen, Index count, const StopRule& rule, double problem_work) override {
        const std::vector<Index> waiting = not_in_a_lane(chosen, count);
        std::atomic<std::size_t> next{0};
        std::atomic<Index> work_done{0};
        const double call_work = problem_work * double(lanes.size());

        run_tasks(common.plan.lanes, common.plan.lanes, [&](Index task, Index) {
            std::optional<Lane<Real>>& lane = lanes[task];
            bool is_paused = lane && lane->problem() != NO_PROBLEM;
            do {
                if (!is_paused) {
                    const std::size_t place = double(work_done) <= call_work ? next++ : waiting.size();
                    if (place >= waiting.size()) return;
                    if (!lane) lane.emplace(common, common.plan.threads_in_a_lane);
                    lane->begin(waiting[place]);
                }
                work_done += Index(lane->advance(rule, problem_work));
                is_paused = lane->problem() != NO_PROBLEM;
            } while (!is_paused);
        });
    }

private:
    // Also drop the paused problems that are not chosen.
    std::vector<Index> not_in_a_lane(const Index* chosen, Index count) {
        std::vector<Index> waiting(chosen, chosen + count);
        for (std::optional<Lane<Real>>& lane : lanes) {
            if (!lane || lane->problem() == NO_PROBLEM) continue;
            const auto found = std::find(waiting.begin(), waiting.end(), lane->problem());
            if (found == waiting.end()) {
                lane->drop();
            } else {
                waiting.erase(found);
            }
        }
        for (const Index problem : waiting) common.state.stages[problem] = WAITING;
        return waiting;
    }

    Common<Real> common;
    std::vector<std::optional<Lane<Real>>> lanes;
};

}  // namespace

std::unique_ptr<WholeProblems> WholeProblems::open(const Matrix& matrix, const Float32Bounds* bounds,
                                                   const Batch& batch, const BatchState& state, const StorePlan& plan) {
    if (matrix.rows.data.is_float32) return std::make_unique<ProblemsIn<float>>(matrix, bounds, batch, state, plan);
    return std::make_unique<ProblemsIn<double>>(matrix, bounds, batch, state, plan);
}
