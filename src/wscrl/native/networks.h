/* A fully connected network on one block, forwards and backwards, and Adam.
 * networks.py declares the same structures.
 */
#include "products.h"
#ifdef __SSE__
#include <xmmintrin.h>
#endif

/* One of the strides is 1. */
typedef struct {
    long inputs, outputs;
    long input_stride, output_stride;
    float *weight, *weight_gradient;
    float *bias, *bias_gradient;
    long spacing; /* It reads every so many of the units before it. */
} Layer;

typedef struct {
    long depth;
    Layer *layers;
    Layer *skip; /* A linear path to the first outputs, if there is one. */
    long uses_silu;
    long units; /* The inputs and all layers' outputs. */
} Network;

/* What a forward pass leaves for the backward one. `units` begins with the inputs. */
typedef struct {
    const Network *network;
    Rows *units;
    Rows *slopes;
} Pass;

#define DECLARE_PASS(name, of)                                    \
    Rows name##_units[(of)->units], name##_slopes[(of)->units]; \
    Pass name = {of, name##_units, name##_slopes}

static const float ZERO = 0;

static void apply_layer(const Layer *layer, Rows *inputs, Rows *outputs, long count) {
    Product product = {
        .left = {layer->weight, layer->output_stride, layer->input_stride},
        .right = inputs[0],
        .right_stride = layer->spacing * BLOCK,
        .start = layer->bias,
        .start_stride = 1,
        .out = outputs[0],
        .out_stride = BLOCK,
        .depth = layer->inputs,
    };
    multiply(product, layer->outputs, count);
}

static void activate(const Network *network, Rows *units, Rows *slopes, long width, long count) {
    for (long i = 0; i < width; i++) {
        for (long row = 0; row < count; row += LANES) {
            float *unit = &units[i][row], *slope = &slopes[i][row];
            if (network->uses_silu) {
#pragma omp simd
                for (int r = 0; r < LANES; r++) {
                    float gate = sigmoid(unit[r]);
                    unit[r] *= gate;
                    slope[r] = gate + unit[r] * (1 - gate);
                }
            } else {
                Vector value = *(Vector *)unit;
                *(Vector *)unit = (Vector)((Indices)value & ~(value < 0));
            }
        }
    }
}

/* The outputs of the first `count` rows. */
static Rows *forward(Pass pass, long count) {
    const Network *network = pass.network;
    long at = 0;
    for (long number = 0; number < network->depth; number++) {
        const Layer *layer = &network->layers[number];
        apply_layer(layer, pass.units + at, pass.units + at + layer->inputs, count);
        at += layer->inputs;
        if (number + 1 < network->depth)
            activate(network, pass.units + at, pass.slopes + at, layer->outputs, count);
    }
    if (network->skip) apply_layer(network->skip, pass.units, pass.units + at, count);
    return pass.units + at;
}

static void add_gradients(const Layer *layer, Rows *inputs, Rows *d_outputs, long count) {
    Features in = {inputs, layer->inputs, layer->spacing}, out = {d_outputs, layer->outputs, 1};
    float *gradient = layer->weight_gradient;
    if (layer->output_stride == 1) add_outer_products(in, out, count, gradient, layer->input_stride);
    else add_outer_products(out, in, count, gradient, layer->output_stride);
    for (long i = 0; layer->bias && i < layer->outputs; i++)
        layer->bias_gradient[i] += sum_of(d_outputs[i], count);
}

/* A layer without a bias is a skip path, whose share is added to the others'. */
static void pull_back(const Layer *layer, Rows *d_outputs, Rows *d_inputs, long count) {
    Product product = {
        .left = {layer->weight, layer->input_stride, layer->output_stride},
        .right = d_outputs[0],
        .right_stride = BLOCK,
        .start = layer->bias ? &ZERO : NULL,
        .out = d_inputs[0],
        .out_stride = layer->spacing * BLOCK,
        .depth = layer->outputs,
    };
    multiply(product, layer->inputs, count);
}

static void pull_through_activation(Pass pass, long at, long width, long count, Rows *d_units) {
    for (long i = 0; i < width; i++) {
        for (long row = 0; row < count; row += LANES) {
            Vector *d_unit = (Vector *)&d_units[i][row];
            if (pass.network->uses_silu) *d_unit *= *(Vector *)&pass.slopes[at + i][row];
            else *d_unit = (Vector)((Indices)*d_unit & (*(Vector *)&pass.units[at + i][row] > 0));
        }
    }
}

/* Adds the first `count` rows' share to the parameters' gradients, and sets `d_inputs` if given. */
static void backward(Pass pass, Rows *d_outputs, Rows *d_inputs, long count) {
    const Network *network = pass.network;
    Rows d_hidden[2][network->units];
    Rows *d_after = d_outputs;
    long at = network->units - network->layers[network->depth - 1].outputs;
    for (long number = network->depth - 1; number >= 0; number--) {
        const Layer *layer = &network->layers[number];
        Rows *d_before = number ? d_hidden[number % 2] : d_inputs;
        at -= layer->inputs;
        add_gradients(layer, pass.units + at, d_after, count);
        if (d_before) pull_back(layer, d_after, d_before, count);
        if (number) pull_through_activation(pass, at, layer->inputs, count, d_before);
        d_after = d_before;
    }
    if (network->skip) add_gradients(network->skip, pass.units, d_outputs, count);
    if (network->skip && d_inputs) pull_back(network->skip, d_outputs, d_inputs, count);
}

/* Subnormal numbers, to which a dead unit's moments decay, take a hundred times as long. */
INLINE unsigned flush_subnormals(void) {
#ifdef __SSE__
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
#else
    return 0;
#endif
}

INLINE void restore_subnormals(unsigned mode) {
#ifdef __SSE__
    _mm_setcsr(mode);
#endif
}

/* FlatAdam's tensors. */
typedef struct {
    long size;
    float *values, *gradient, *first_moment, *second_moment, *steps;
    double second_moment_decay;
} Adam;

/* FlatAdam's step. It leaves the gradient at zero for the next. */
static void descend(const Adam *adam, float learning_rate, float max_norm) {
    float *values = adam->values, *gradient = adam->gradient;
    float *first = adam->first_moment, *second = adam->second_moment;
    float squares = 0;
#pragma omp simd reduction(+ : squares) simdlen(BLOCK)
    for (long i = 0; i < adam->size; i++) squares += gradient[i] * gradient[i];
    float norm = sqrtf(squares);
    float clipping = norm <= max_norm ? 1 : max_norm / norm;

    double steps = ++*adam->steps;
    float rate = learning_rate / (1 - pow(0.9, steps));
    float correction = 1 / sqrt(1 - pow(adam->second_moment_decay, steps));
    float second_share = 1 - adam->second_moment_decay;
#pragma omp simd
    for (long i = 0; i < adam->size; i++) {
        float clipped = clipping * gradient[i];
        first[i] += 0.1f * (clipped - first[i]);
        second[i] += second_share * (clipped * clipped - second[i]);
        values[i] -= rate * first[i] / (correction * sqrtf(second[i]) + 1e-8f);
        gradient[i] = 0;
    }
}
