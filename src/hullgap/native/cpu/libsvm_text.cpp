// Splitting LIBSVM text into labels, indices and values. files/libsvm.py describes the format.
#include <string_view>

#include "loops.hpp"

namespace {

enum Fault { NO_FAULT, NOT_A_PAIR, INDEX_TOO_LARGE, WORD_TOO_LONG };

constexpr std::size_t MAX_PLAIN_LETTERS = 18;  // so many digits fit in 64 bits
constexpr Index EXACT_INTEGERS = Index(1) << 53;

bool is_digit(char letter) { return '0' <= letter && letter <= '9'; }

Fault read_index(std::string_view word, Index most, Column& index) {
    Index value = 0;
    for (const char letter : word) {
        if (!is_digit(letter)) return NOT_A_PAIR;
        value = 10 * value + (letter - '0');
        if (value > most) return INDEX_TOO_LARGE;
    }
    index = Column(value);
    return NO_FAULT;
}

// Read a decimal that one exact division gives, and return whether the word is one.
bool read_plain_number(std::string_view word, double& value) {
    if (word.empty() || word.size() > MAX_PLAIN_LETTERS) return false;
    const bool is_negative = word[0] == '-';
    Index mantissa = 0;
    double divisor = 1;
    bool has_digit = false;
    bool has_point = false;
    for (const char letter : word.substr(is_negative)) {
        if (letter == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!is_digit(letter)) return false;
        mantissa = 10 * mantissa + (letter - '0');
        has_digit = true;
        if (has_point) divisor *= 10;
    }
    value = double(is_negative ? -mantissa : mantissa) / divisor;
    return has_digit && mantissa < EXACT_INTEGERS;
}

}  // namespace

// The text ends in a newline. A label is given as the places where it starts and ends. A number that is not plain is
// left to Python, as those two places and its entry.
ScanResult scan_libsvm(const unsigned char* text, Index length, Index most_index, Index longest_word, Column* columns,
                       double* values, Index* row_ends, Index* line_numbers, Index* label_spans, Index* hard_numbers) {
    ScanResult result = {};
    Index line = 0;
    Index entries = 0;
    Index words_in_line = 0;
    for (Index place = 0; place < length;) {
        if (text[place] == '#') {
            while (text[place] != '\n') place++;
        }
        if (text[place] == '\n') {
            if (words_in_line > 0) {
                row_ends[result.rows] = entries;
                line_numbers[result.rows] = line;
                result.rows++;
            }
            line++;
            words_in_line = 0;
        }
        if (text[place] <= ' ') {
            place++;
            continue;
        }

        const Index first = place;
        Index colon = -1;
        for (; text[place] > ' ' && text[place] != '#'; place++) {
            if (text[place] == ':' && colon < 0) colon = place;
        }
        const auto between = [&](Index from, Index to) {
            return std::string_view(reinterpret_cast<const char*>(text) + from, to - from);
        };
        const auto fail = [&](Fault fault) { return ScanResult{result.rows, result.hard_numbers, fault, first}; };
        if (place - first > longest_word) return fail(WORD_TOO_LONG);
        if (++words_in_line == 1) {
            const bool is_label = colon < 0;
            label_spans[2 * result.rows] = first;
            label_spans[2 * result.rows + 1] = is_label ? place : first;
            if (is_label) continue;
        }
        if (colon <= first) return fail(NOT_A_PAIR);
        if (between(first, colon) == "qid") continue;
        if (const Fault fault = read_index(between(first, colon), most_index, columns[entries])) return fail(fault);
        if (!read_plain_number(between(colon + 1, place), values[entries])) {
            Index* hard = hard_numbers + 3 * result.hard_numbers++;
            hard[0] = colon + 1;
            hard[1] = place;
            hard[2] = entries;
        }
        entries++;
    }
    return result;
}
