// Keeping the best few of many candidates, in one pass.
#pragma once

#include <algorithm>
#include <vector>

#include "interface.hpp"

class Ranking {
public:
    struct Candidate {
        double score;
        Index place;
    };

    explicit Ranking(Index wanted) : wanted(wanted), threshold(wanted > 0 ? -INFINITE : INFINITE) {
        candidates.reserve(2 * wanted);
    }

    // Minus infinity and NaN never would. Of equal scores the first offered win.
    bool would_take(double score) const { return score > threshold; }

    double least_wanted() const { return threshold; }

    void take(double score, Index place) {
        candidates.push_back({score, place});
        if (Index(candidates.size()) == 2 * wanted) prune();
    }

    // In no particular order.
    const std::vector<Candidate>& best() {
        if (Index(candidates.size()) > wanted) prune();
        return candidates;
    }

private:
    void prune() {
        const auto is_better = [](const Candidate& a, const Candidate& b) {
            return a.score > b.score || (a.score == b.score && a.place < b.place);
        };
        std::nth_element(candidates.begin(), candidates.begin() + wanted - 1, candidates.end(), is_better);
        candidates.resize(wanted);
        threshold = candidates.back().score;
    }

    const Index wanted;
    double threshold;
    std::vector<Candidate> candidates;
};
