/* Matrix products of one block. For matrices this small, a BLAS spends its time on packing. */
#include "vectors.h"

/* A matrix that is read one number at a time, so it may lie in any order. */
typedef struct {
    const float *values;
    long row_stride, column_stride;
} Strided;

/* out = left right + start. Without `start` the product is added to what `out` holds. */
typedef struct {
    Strided left;
    const float *right;
    long right_stride;
    const float *start; /* One number for each row of `out`. */
    long start_stride;
    float *out;
    long out_stride;
    long depth;
} Product;

INLINE void multiply_tile(const Product *p, long row, long column, int height, int width) {
    Vector sums[6][TILE_VECTORS];
    UNROLLED for (int i = 0; i < height; i++) {
        float start = p->start ? p->start[(row + i) * p->start_stride] : 0;
        UNROLLED for (int v = 0; v < width; v++) sums[i][v] = start - (Vector){0};
    }
    const float *left = p->left.values + row * p->left.row_stride;
    const float *right = p->right + column;
    for (long k = 0; k < p->depth; k++) {
        UNROLLED for (int i = 0; i < height; i++) {
            float factor = left[i * p->left.row_stride];
            UNROLLED for (int v = 0; v < width; v++) sums[i][v] += factor * ((Vector *)right)[v];
        }
        left += p->left.column_stride;
        right += p->right_stride;
    }
    UNROLLED for (int i = 0; i < height; i++) {
        Vector *out = (Vector *)(p->out + (row + i) * p->out_stride + column);
        UNROLLED for (int v = 0; v < width; v++) {
            if (p->start) out[v] = sums[i][v];
            else out[v] += sums[i][v];
        }
    }
}

INLINE void multiply_strip(const Product *p, long rows, long column, int width) {
    long row = 0;
    for (; row + 6 <= rows; row += 6) multiply_tile(p, row, column, 6, width);
    for (; row + 4 <= rows; row += 4) multiply_tile(p, row, column, 4, width);
    for (; row + 2 <= rows; row += 2) multiply_tile(p, row, column, 2, width);
    for (; row < rows; row++) multiply_tile(p, row, column, 1, width);
}

/* It writes whole vectors, so up to LANES - 1 numbers past each row's `columns`. */
static __attribute__((noinline)) void multiply(Product p, long rows, long columns) {
    long v = 0, vectors = vectors_for(columns);
    for (; v + TILE_VECTORS <= vectors; v += TILE_VECTORS)
        multiply_strip(&p, rows, v * LANES, TILE_VECTORS);
#if TILE_VECTORS > 2
    for (; v + 3 <= vectors; v += 3) multiply_strip(&p, rows, v * LANES, 3);
    for (; v + 2 <= vectors; v += 2) multiply_strip(&p, rows, v * LANES, 2);
#endif
    for (; v < vectors; v++) multiply_strip(&p, rows, v * LANES, 1);
}

/* Of a block's features, `width` that lie `spacing` apart. */
typedef struct {
    Rows *first;
    long width, spacing;
} Features;

/* The first `count` rows of a block, one after another, with zeros up to a whole vector. */
static void transpose(Features block, long count, float *out) {
    long stride = LANES * vectors_for(block.width);
    for (long feature = 0; feature < block.width; feature += LANES) {
        for (long row = 0; row < count; row += LANES) {
            Vector square[LANES], mixed[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) {
                square[i] = (Vector){0};
                if (feature + i < block.width)
                    square[i] = *(Vector *)&block.first[(feature + i) * block.spacing][row];
            }
            /* log2(LANES) perfect shuffles transpose a square. */
            UNROLLED for (int shuffles = __builtin_ctz(LANES); shuffles > 0; shuffles--) {
                UNROLLED for (int i = 0; i < LANES / 2; i++) {
                    mixed[2 * i] = INTERLEAVE(square[i], square[i + LANES / 2], LOW_HALVES);
                    mixed[2 * i + 1] = INTERLEAVE(square[i], square[i + LANES / 2], HIGH_HALVES);
                }
                UNROLLED for (int i = 0; i < LANES; i++) square[i] = mixed[i];
            }
            UNROLLED for (int i = 0; i < LANES; i++)
                *(Vector *)&out[(row + i) * stride + feature] = square[i];
        }
    }
}

/* out[i, j] += the sum over the first `count` rows r of a[i][r] b[j][r].
 *
 * Past each row of `out` it adds zeros, so the last needs a vector's room behind it.
 */
static void add_outer_products(Features a, Features b, long count, float *out, long out_stride) {
    long stride = LANES * vectors_for(b.width);
    float transposed[BLOCK * stride] __attribute__((aligned(64)));
    transpose(b, count, transposed);
    Product product = {
        .left = {a.first[0], a.spacing * BLOCK, 1},
        .right = transposed,
        .right_stride = stride,
        .out = out,
        .out_stride = out_stride,
        .depth = count,
    };
    multiply(product, a.width, b.width);
}
