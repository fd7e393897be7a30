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

    // In the order in which they were offered.
    const std::vector<Candidate>& best() {
        if (Index(candidates.size()) > wanted) prune();
        return candidates;
    }

private:
    void prune() {
        threshold = score_of_rank(wanted);
        Index equals_wanted = wanted;
        for (const Candidate& candidate : candidates) equals_wanted -= candidate.score > threshold;
        Index kept = 0;
        for (const Candidate candidate : candidates) {
            const bool is_wanted_equal = (candidate.score == threshold) & (equals_wanted > 0);
            equals_wanted -= is_wanted_equal;
            candidates[kept] = candidate;
            kept += (candidate.score > threshold) | is_wanted_equal;
        }
        candidates.resize(wanted);
    }

    // The best has rank 1. No branch is taken on a single score, since none could be foreseen.
    double score_of_rank(Index rank) {
        Index count = Index(candidates.size());
        scores.resize(count);
        for (Index k = 0; k < count; k++) scores[k] = candidates[k].score;
        while (true) {
            const double a = scores[count / 4], b = scores[count / 2], c = scores[3 * count / 4];
            const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
            Index above = 0;
            Index not_below = 0;
            for (Index k = 0; k < count; k++) {
                above += scores[k] > pivot;
                not_below += scores[k] >= pivot;
            }
            if (above < rank && rank <= not_below) return pivot;
            const double way = rank <= above ? 1 : -1;
            if (rank > above) rank -= not_below;
            Index kept = 0;
            for (Index k = 0; k < count; k++) {
                const double score = scores[kept] = scores[k];
                kept += way * score > way * pivot;
            }
            count = kept;
        }
    }

    const Index wanted;
    double threshold;
    std::vector<Candidate> candidates;
    std::vector<double> scores;
};
