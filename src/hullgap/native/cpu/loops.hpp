// The smaller loops. Each is described where it is defined.
#pragma once

#include "interface.hpp"

// gap.cpp
void sum_gap(const Batch& batch, const double* dual, const double* gradient, const double* noise, const double* error,
             const double* factors, Index threads, double* biases, GapSums* sums);

// feasibility.cpp
void make_feasible(const Batch& batch, const double* totals, double* dual);

// preparation.cpp
void find_medians(const RowData& rows, double* medians);
bool find_signs(const RowData& rows, double unit, Sign* signs);
void count_moved_entries(const RowData& given, const double* centre, Index threads, Index* starts);
void prepare_rows(const RowData& given, const double* centre, double scale, Index is_absolute, Index threads,
                  const RowData& prepared, double* lengths);

// duplicates.cpp
void hash_rows(const RowData& data, const Index* chosen, Index count, Index threads, std::uint64_t* keys);
void mark_different_rows(const RowData& data, const Index* ordered, Index count, Index threads, bool* is_new);

// linear_algebra.cpp
void add_outer_products(const RowData& data, const double* weights, double* lower_triangle);
void eliminate(double* tableau, Index* basis, Index rank, const Index* others, Index count, const double* lower,
               const double* upper, double* dual);

// inverse.cpp
bool invert_shifted(const double* values, const double* shifts, double ridge, Index order, Index threads,
                    double* inverse);

// shapley.cpp
void add_shapley_values(const ProductGames& games, const Quadrature& quadrature, Index threads, double* values);

// libsvm_text.cpp
ScanResult scan_libsvm(const unsigned char* text, Index length, Index most_index, Index longest_word, Column* columns,
                       double* values, Index* row_ends, Index* line_numbers, Index* label_spans, Index* hard_numbers);
