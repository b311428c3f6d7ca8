/* Vectors of the processor's own width, and elementary functions that a compiler can vectorise.
 *
 * Values lie feature by feature, with a block of rows side by side. A vector then holds one
 * feature of several rows, so layers of any width fill it.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* A product's tile is up to 6 by TILE_VECTORS vectors, which must fit the registers. */
#if defined(__AVX512F__)
#define LANES 16
#define TILE_VECTORS 4
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif defined(__AVX__)
#define LANES 8
#define TILE_VECTORS 2
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define LANES 4
#define TILE_VECTORS 2
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#endif

/* A block's activations of one layer then fit the first-level cache. */
#define BLOCK 64
#define HALF_LOG_TWO_PI 0.918938533f
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH_ROW(r) _Pragma("omp simd") for (int r = 0; r < BLOCK; r++)

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Indices __attribute__((vector_size(4 * LANES)));
typedef float Rows[BLOCK] __attribute__((aligned(64)));

#ifdef __clang__
#define INTERLEAVE(a, b, halves) __builtin_shufflevector(a, b, halves)
#else
#define INTERLEAVE(a, b, halves) __builtin_shuffle(a, b, (Indices){halves})
#endif

typedef union {
    float value;
    int32_t bits;
} Number;

/* e^x = 2^k e^y with |y| <= log(2) / 2, by Taylor's series. It saturates instead of overflowing. */
INLINE float exponential(float x) {
    x = x < -87 ? -87 : x;
    x = x > 87 ? 87 : x;
    const float rounder = 12582912; /* 1.5 * 2^23: adding it leaves a whole number in the low bits. */
    Number shifted = {x * 1.44269504f + rounder};
    float k = shifted.value - rounder;
    float y = x - k * 0.693359375f + k * 2.12194440e-4f;
    float series = 1 / 120.f + y * (1 / 720.f);
    series = 1 + y * (1 + y * (1 / 2.f + y * (1 / 6.f + y * (1 / 24.f + y * series))));
    Number power = {.bits = (int32_t)(((uint32_t)shifted.bits + 127) << 23)};
    return series * power.value;
}

/* 2 artanh(s), which is log((1 + s) / (1 - s)), for |s| <= 1/3. */
INLINE float twice_artanh(float s) {
    float t = s * s;
    float tail = 1 / 7.f + t * (1 / 9.f + t * (1 / 11.f + t * (1 / 13.f)));
    return 2 * s * (1 + t * (1 / 3.f + t * (1 / 5.f + t * tail)));
}

/* Of a positive x = 2^k m, with m from sqrt(1/2) to sqrt(2). */
INLINE float logarithm(float x) {
    Number number = {x};
    int32_t k = (number.bits - 0x3f3504f3) >> 23;
    number.bits -= (int32_t)((uint32_t)k << 23);
    return k * 0.693147181f + twice_artanh((number.value - 1) / (number.value + 1));
}

INLINE float sigmoid(float x) { return 1 / (1 + exponential(-x)); }

INLINE float softplus(float x) {
    float small = exponential(-fabsf(x));
    return (x > 0 ? x : 0) + twice_artanh(small / (2 + small));
}

/* Of the first `count` rows. */
INLINE float sum_of(const Rows values, long count) {
    Vector sums = {0};
    long r = 0;
    for (; r + LANES <= count; r += LANES) sums += *(const Vector *)&values[r];
    UNROLLED for (int folds = __builtin_ctz(LANES); folds > 0; folds--)
        sums = INTERLEAVE(sums, sums, LOW_HALVES) + INTERLEAVE(sums, sums, HIGH_HALVES);
    float sum = sums[0];
    for (; r < count; r++) sum += values[r];
    return sum;
}

INLINE long smaller(long a, long b) { return a < b ? a : b; }

INLINE long vectors_for(long count) { return (count + LANES - 1) / LANES; }
