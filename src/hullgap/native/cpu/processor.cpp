// Which copy of the library this processor can run. Only the baseline copy is asked.
#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace {

constexpr int BASELINE_BYTES = 16;

#if defined(__x86_64__)

constexpr int AVX2_BYTES = 32;
constexpr int AVX512_BYTES = 64;

// The registers that the operating system must save for each instruction set.
constexpr unsigned AVX2_REGISTERS = 0x06;
constexpr unsigned AVX512_REGISTERS = 0xe6;

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

int widest_vector() {
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return BASELINE_BYTES;
    unsigned saved_registers = 0;
    __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return BASELINE_BYTES;
    if (!has_all(b, bit_AVX2) || !has_all(saved_registers, AVX2_REGISTERS)) return BASELINE_BYTES;
    const bool has_avx512 = has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    return has_avx512 && has_all(saved_registers, AVX512_REGISTERS) ? AVX512_BYTES : AVX2_BYTES;
}

#else

int widest_vector() { return BASELINE_BYTES; }

#endif

}  // namespace

extern "C" __attribute__((visibility("default"))) int hullgap_widest_vector_bytes() { return widest_vector(); }
