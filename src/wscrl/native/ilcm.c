/* One training step of ILCM, dVAE or the beta-VAE: the loss of methods/ilcm.py, its gradient, and
 * Adam. A name that begins with d_ is the loss's derivative by that value.
 *
 * The posterior over targets is known before any target is decoded. So each network's backward
 * pass follows its forward pass at once, while the activations are still in the cache.
 */
#include "networks.h"

#define MOST_VARIABLES 32
#define MOST_TARGETS (MOST_VARIABLES + 1)

enum { TOTAL, RECONSTRUCTION, KL, CONSISTENCY, LATENT_SIZE, COLLAPSE, TERMS };

typedef struct {
    Network network;
    long learns_std;
    float std, std_offset, min_std;
} GaussianMlp;

typedef struct {
    Network *networks;
    float *context; /* [i, j] is 1 if function j reads variable i. */
    long features;  /* Triangles of each input. */
    float min_scale, initial_scale, max_log_growth;
} Solution;

/* (a, b, c) up to their signs, or the logarithms of their sizes.
 * `gradient` is null unless they are learned. */
typedef struct {
    float *values, *gradient;
    long are_logarithms;
} Coefficients;

/* training/fused.py declares the same structures. */
typedef struct {
    long features, variables, batch;
    GaussianMlp encoder, decoder;
    Solution solution;
    Coefficients coefficients;
    Adam adam;
    float *observations[2]; /* All whitened pairs. */
    int64_t *rows;          /* This step's draws: the batch, */
    float *noise;           /* (2, batch, n) standard Gaussians, */
    float *shares;          /* and (batch, n) of Eq. 14's lambda. */
    long phase;             /* 1 for the unpaired loss. */
    long candidates;
    long straight_through;
    float beta, latent_penalty, alpha, gamma, target_floor, tiny, max_norm;
    float *terms;
} Step;

/* Up to BLOCK pairs. Spare rows repeat the last one, with a weight of zero. */
typedef struct {
    Rows weight;
    Rows noise[2][MOST_VARIABLES], share[MOST_VARIABLES];
    Rows std[2][MOST_VARIABLES], e[2][MOST_VARIABLES], shared[MOST_VARIABLES];
    Rows d_e[2][MOST_VARIABLES], d_shared[MOST_VARIABLES];
    Rows d_std[2][MOST_VARIABLES], d_change[MOST_VARIABLES];
    Rows softmax[MOST_TARGETS], floored[MOST_TARGETS];
    Rows likeliest;
    /* By candidate: its target, its probability among them, its weight in the loss, its loss. */
    Rows target[MOST_TARGETS], kept[MOST_TARGETS], q[MOST_TARGETS], cost[MOST_TARGETS];
    Rows kept_sum;
    Rows terms[TERMS];
    Rows *x[2], *mean[2];
} Block;

static void encode(const Step *step, long start, Pass encoders[2], Block *b) {
    long n = step->variables;
    /* All of the batch is asked for before any is read, so that the memory's delays overlap. */
    for (long row = start; row < smaller(start + BLOCK, step->batch); row++) {
        __builtin_prefetch(step->observations[0] + step->rows[row] * step->features);
        __builtin_prefetch(step->observations[1] + step->rows[row] * step->features);
    }
    for (long r = 0; r < BLOCK; r++) {
        long row = smaller(start + r, step->batch - 1);
        b->weight[r] = row == start + r ? 1.f / step->batch : 0;
        for (int half = 0; half < 2; half++) {
            const float *x = step->observations[half] + step->rows[row] * step->features;
            const float *noise = step->noise + (half * step->batch + row) * n;
            for (long j = 0; j < step->features; j++) encoders[half].units[j][r] = x[j];
            for (long i = 0; i < n; i++) b->noise[half][i][r] = noise[i];
        }
        for (long i = 0; i < n; i++) b->share[i][r] = step->shares[row * n + i];
    }
    for (int half = 0; half < 2; half++) {
        b->x[half] = encoders[half].units;
        b->mean[half] = forward(encoders[half], BLOCK);
    }
}

static void sample(const Step *step, Block *b) {
    const GaussianMlp *encoder = &step->encoder;
    for (long i = 0; i < step->variables; i++) {
        for (int half = 0; half < 2; half++) {
            const float *mean = b->mean[half][i], *raw_std = b->mean[half][step->variables + i];
            EACH_ROW(r) {
                float std = softplus(raw_std[r] + encoder->std_offset) + encoder->min_std;
                float e = mean[r] + std * b->noise[half][i][r];
                b->std[half][i][r] = std;
                b->e[half][i][r] = e;
                b->terms[LATENT_SIZE][r] += b->weight[r] * e * e;
                b->d_e[half][i][r] = b->weight[r] * step->latent_penalty * 2 * e;
                b->d_std[half][i][r] = 0;
            }
        }
        EACH_ROW(r) {
            float share = b->share[i][r];
            b->shared[i][r] = share * b->e[0][i][r] + (1 - share) * b->e[1][i][r];
            b->d_shared[i][r] = 0;
            b->d_change[i][r] = 0;
        }
    }
}

/* Decodes the pass's inputs, and sets `d_e`. Each row's negative log-likelihood of x counts by
 * `weight` and is added to `cost`. Its squared error counts by `alpha`, and goes to `error`. */
static void decode(
    const Step *step, Pass pass, Rows *x, const Rows weight, const Rows alpha, Rows cost,
    Rows error, Rows *d_e
) {
    const GaussianMlp *decoder = &step->decoder;
    long features = step->features;
    Rows *outputs = forward(pass, BLOCK), d_outputs[2 * features];
    for (long j = 0; j < features; j++) {
        Rows std, slope;
        if (decoder->learns_std) {
            EACH_ROW(r) {
                float raw_std = outputs[features + j][r] + decoder->std_offset;
                std[r] = softplus(raw_std) + decoder->min_std;
                slope[r] = sigmoid(raw_std);
            }
        } else {
            EACH_ROW(r) {
                std[r] = decoder->std;
                slope[r] = 0;
            }
        }
        EACH_ROW(r) {
            float miss = outputs[j][r] - x[j][r];
            float precision = 1 / std[r];
            float scaled = miss * precision;
            cost[r] += 0.5f * scaled * scaled + logarithm(std[r]) + HALF_LOG_TWO_PI;
            error[r] += miss * miss;
            d_outputs[j][r] = weight[r] * scaled * precision + alpha[r] * 2 * miss;
            d_outputs[features + j][r] = weight[r] * (1 - scaled * scaled) * precision * slope[r];
        }
    }
    backward(pass, d_outputs, d_e, BLOCK);
}

/* The consistency term, and in the unpaired loss the reconstruction too. */
static void decode_unprojected(const Step *step, Pass decoder, Block *b) {
    long n = step->variables;
    Rows weight, alpha, cost = {0}, error = {0}, d_e[n];
    EACH_ROW(r) {
        weight[r] = step->phase == 1 ? b->weight[r] : 0;
        alpha[r] = step->alpha * b->weight[r];
    }
    for (int half = 0; half < 2; half++) {
        memcpy(decoder.units, b->e[half], n * sizeof(Rows));
        decode(step, decoder, b->x[half], weight, alpha, cost, error, d_e);
        for (long i = 0; i < n; i++) EACH_ROW(r) b->d_e[half][i][r] += d_e[i][r];
    }
    EACH_ROW(r) {
        b->terms[RECONSTRUCTION][r] += weight[r] * cost[r];
        b->terms[CONSISTENCY][r] += b->weight[r] * error[r];
    }
}

/* Eq. 17. */
static void add_unpaired_kl(const Step *step, Block *b) {
    for (int half = 0; half < 2; half++) {
        for (long i = 0; i < step->variables; i++) EACH_ROW(r) {
            float e = b->e[half][i][r], std = b->std[half][i][r], noise = b->noise[half][i][r];
            b->terms[KL][r] += b->weight[r] * (0.5f * (e * e - noise * noise) - logarithm(std));
            b->d_e[half][i][r] += b->weight[r] * step->beta * e;
            b->d_std[half][i][r] -= b->weight[r] * step->beta / std;
        }
    }
}

static void read_coefficients(const Coefficients *stored, float abc[3]) {
    for (int i = 0; i < 3; i++)
        abc[i] = stored->are_logarithms ? expf(stored->values[i]) : fabsf(stored->values[i]);
    abc[0] = -abc[0];
}

/* The intervention encoder, the floor, and the targets to sum over. */
static void infer_targets(const Step *step, Block *b) {
    long targets = step->variables + 1;
    float abc[3];
    read_coefficients(&step->coefficients, abc);
    Rows logits[targets], highest = {0}, sum = {0};
    EACH_ROW(r) logits[0][r] = b->likeliest[r] = 0;
    for (int t = 1; t < targets; t++) EACH_ROW(r) {
        float size = fabsf(b->mean[1][t - 1][r] - b->mean[0][t - 1][r]);
        logits[t][r] = abc[0] + size * (abc[1] + abc[2] * size);
        b->likeliest[r] = logits[t][r] > highest[r] ? t : b->likeliest[r];
        highest[r] = logits[t][r] > highest[r] ? logits[t][r] : highest[r];
    }
    for (long t = 0; t < targets; t++) EACH_ROW(r) {
        b->softmax[t][r] = exponential(logits[t][r] - highest[r]);
        sum[r] += b->softmax[t][r];
    }
    for (long t = 0; t < targets; t++) EACH_ROW(r) {
        b->softmax[t][r] /= sum[r];
        b->floored[t][r] = (b->softmax[t][r] + step->target_floor) / (1 + step->target_floor * targets);
    }
    for (int k = 0; k < step->candidates; k++) {
        EACH_ROW(r) {
            b->target[k][r] = k;
            b->kept[k][r] = b->floored[k][r];
            highest[r] = -INFINITY;
        }
        if (step->candidates == targets) continue;
        for (int t = 0; t < targets; t++) EACH_ROW(r) {
            int leads = logits[t][r] > highest[r];
            b->target[k][r] = leads ? t : b->target[k][r];
            b->kept[k][r] = leads ? b->floored[t][r] : b->kept[k][r];
            highest[r] = leads ? logits[t][r] : highest[r];
        }
        for (int t = 0; t < targets; t++)
            EACH_ROW(r) logits[t][r] = b->target[k][r] == t ? -INFINITY : logits[t][r];
    }
    EACH_ROW(r) b->kept_sum[r] = 0;
    for (long k = 0; k < step->candidates; k++) EACH_ROW(r) b->kept_sum[r] += b->kept[k][r];
    for (long k = 0; k < step->candidates; k++) EACH_ROW(r) {
        b->kept[k][r] /= b->kept_sum[r];
        b->q[k][r] = step->phase == 4 ? b->target[k][r] == b->likeliest[r] : b->kept[k][r];
    }
}

/* The block's part of the batch's mean posterior, whose entropy is the collapse term. */
static void add_to_mean_posterior(const Step *step, const Block *b, float *mean_q) {
    int is_hard = step->phase == 4 && !step->straight_through;
    for (int t = 0; t <= step->variables; t++) {
        Rows weighted;
        EACH_ROW(r) {
            float q = is_hard ? (b->likeliest[r] == t) + step->tiny : b->floored[t][r];
            weighted[r] = b->weight[r] * q;
        }
        mean_q[t] += sum_of(weighted, BLOCK);
    }
}

static void decode_candidates(const Step *step, Pass decoder, Block *b) {
    long n = step->variables;
    const Rows no_alpha = {0};
    Rows weight, unused = {0}, d_e[n];
    for (long k = 0; k < step->candidates; k++) {
        const float *target = b->target[k];
        EACH_ROW(r) {
            weight[r] = b->weight[r] * b->q[k][r];
            b->cost[k][r] = 0;
        }
        for (int half = 0; half < 2; half++) {
            for (int i = 0; i < n; i++) EACH_ROW(r) {
                float own = b->e[half][i][r], shared = b->shared[i][r];
                decoder.units[i][r] = target[r] == i + 1 ? own : shared;
            }
            decode(step, decoder, b->x[half], weight, no_alpha, b->cost[k], unused, d_e);
            for (int i = 0; i < n; i++) EACH_ROW(r) {
                b->d_e[half][i][r] += target[r] == i + 1 ? d_e[i][r] : 0;
                b->d_shared[i][r] += target[r] == i + 1 ? 0 : d_e[i][r];
            }
        }
        EACH_ROW(r) b->terms[RECONSTRUCTION][r] += weight[r] * b->cost[k][r];
    }
}

/* What a solution function reads of one variable: its value and any triangles, with their slopes. */
static void expand(const Solution *solution, const Rows e, Rows *inputs, Rows *slopes) {
    EACH_ROW(r) {
        inputs[0][r] = e[r];
        slopes[0][r] = 1;
    }
    if (!solution->features) return;
    Rows place, speed;
    for (int r = 0; r < BLOCK; r++) {
        place[r] = (solution->features - 1) * 0.5f * erfcf(-e[r] * (float)M_SQRT1_2);
        speed[r] = (solution->features - 1) * expf(-0.5f * e[r] * e[r] - HALF_LOG_TWO_PI);
    }
    for (int peak = 0; peak < solution->features; peak++) EACH_ROW(r) {
        float height = 1 - fabsf(place[r] - peak);
        inputs[1 + peak][r] = height > 0 ? height : 0;
        slopes[1 + peak][r] = height > 0 ? (place[r] < peak ? speed[r] : -speed[r]) : 0;
    }
}

/* Adds -log p(e_after_i | shared) to `kl` for the `count` listed rows, whose `weight` it has. */
static void add_solution_prior(
    const Step *step, long i, Rows *inputs, const int *rows, long count, const Rows weight, Rows kl,
    Rows *d_inputs, Block *b
) {
    const Solution *solution = &step->solution;
    long n = step->variables, each = 1 + solution->features;
    DECLARE_PASS(pass, &solution->networks[i]);
    int reads_any = 0;
    for (long j = 0; j < n * each; j++) {
        int reads = solution->context[j / each * n + i] != 0;
        reads_any |= reads;
        if (reads && count == BLOCK) memcpy(pass.units[j], inputs[j], sizeof(Rows));
        else memset(pass.units[j], 0, sizeof(Rows));
        for (long c = 0; reads && count < BLOCK && c < count; c++) pass.units[j][c] = inputs[j][rows[c]];
    }
    /* A function that reads nothing, as all of dVAE's do, is the same for every row. */
    long distinct = reads_any ? count : 1;
    Rows *outputs = forward(pass, distinct), d_outputs[2] = {0}, d_read[n * each];
    for (long c = 0; c < count; c++) {
        long r = rows[c], own = reads_any ? c : 0;
        int is_capped = outputs[1][own] > solution->max_log_growth;
        float growth = exponential(is_capped ? solution->max_log_growth : outputs[1][own]);
        growth *= solution->initial_scale - solution->min_scale;
        float scale = solution->min_scale + growth;
        float z = (b->e[1][i][r] - outputs[0][own]) / scale;
        kl[r] += 0.5f * z * z + logarithm(scale) + HALF_LOG_TWO_PI;
        b->d_e[1][i][r] += weight[r] * z / scale;
        d_outputs[0][own] -= weight[r] * z / scale;
        d_outputs[1][own] += is_capped ? 0 : weight[r] * (1 - z * z) / scale * growth;
    }
    backward(pass, d_outputs, reads_any ? d_read : NULL, distinct);
    for (long j = 0; j < n * each; j++) {
        if (solution->context[j / each * n + i] == 0) continue;
        if (count == BLOCK) {
            EACH_ROW(r) d_inputs[j][r] += d_read[j][r];
        } else {
            for (long c = 0; c < count; c++) d_inputs[j][rows[c]] += d_read[j][c];
        }
    }
}

/* Each solution function runs only on the rows that have its variable among their candidates. */
static void add_solution_priors(const Step *step, Rows *weight, Rows *kl, Block *b) {
    long n = step->variables, each = 1 + step->solution.features;
    Rows inputs[n * each], slopes[n * each], d_inputs[n * each];
    memset(d_inputs, 0, sizeof(d_inputs));
    for (long i = 0; i < n; i++)
        expand(&step->solution, b->shared[i], inputs + i * each, slopes + i * each);
    for (int i = 0; i < n; i++) {
        Rows is_candidate = {0};
        for (long k = 0; k < step->candidates; k++)
            EACH_ROW(r) is_candidate[r] += b->target[k][r] == i + 1;
        int rows[BLOCK], count = 0;
        for (int r = 0; r < BLOCK; r++) {
            rows[count] = r;
            count += is_candidate[r] && b->weight[r];
        }
        if (count) add_solution_prior(step, i, inputs, rows, count, weight[i], kl[i], d_inputs, b);
    }
    for (long j = 0; j < n * each; j++)
        EACH_ROW(r) b->d_shared[j / each][r] += d_inputs[j][r] * slopes[j][r];
}

/* The KL term of Eqs. 16 and 18. A variable is either the target, or shared by both halves. */
static void add_paired_kl(const Step *step, Block *b) {
    long n = step->variables;
    Rows as_target[n], extra[n], all_shared = {0};
    for (int i = 0; i < n; i++) {
        Rows chance = {0};
        for (long k = 0; k < step->candidates; k++)
            EACH_ROW(r) chance[r] += b->target[k][r] == i + 1 ? b->q[k][r] : 0;
        EACH_ROW(r) {
            float share = b->share[i][r], shared = b->shared[i][r], e = b->e[0][i][r];
            float std = b->std[0][i][r], std_after = b->std[1][i][r];
            float noise = b->noise[0][i][r], noise_after = b->noise[1][i][r];
            float part = share * std, part_after = (1 - share) * std_after;
            float shared_std = sqrtf(part * part + part_after * part_after);
            float u = (part * noise + part_after * noise_after) / shared_std;
            float kl_shared = 0.5f * (shared * shared - u * u) - logarithm(shared_std);
            float kl_target = 0.5f * (e * e - noise * noise - noise_after * noise_after);
            kl_target -= logarithm(std) + logarithm(std_after) + HALF_LOG_TWO_PI;
            all_shared[r] += kl_shared;
            extra[i][r] = kl_target - kl_shared;

            as_target[i][r] = step->beta * b->weight[r] * chance[r];
            float as_shared = step->beta * b->weight[r] * (1 - chance[r]);
            float spread = (u * u - 1) / shared_std;
            float d_part = as_shared * (spread * part - u * noise) / shared_std;
            float d_part_after = as_shared * (spread * part_after - u * noise_after) / shared_std;
            b->d_shared[i][r] += as_shared * shared;
            b->d_e[0][i][r] += as_target[i][r] * e;
            b->d_std[0][i][r] += share * d_part - as_target[i][r] / std;
            b->d_std[1][i][r] += (1 - share) * d_part_after - as_target[i][r] / std_after;
        }
    }
    if (step->phase > 2) add_solution_priors(step, as_target, extra, b);
    float log_targets = logf(n + 1);
    for (long k = 0; k < step->candidates; k++) {
        Rows kl;
        EACH_ROW(r) {
            float log_q = step->phase == 4 ? 0 : logarithm(b->kept[k][r]);
            kl[r] = all_shared[r] + log_targets + log_q;
        }
        for (int i = 0; i < n; i++) EACH_ROW(r) kl[r] += b->target[k][r] == i + 1 ? extra[i][r] : 0;
        EACH_ROW(r) {
            b->terms[KL][r] += b->weight[r] * b->q[k][r] * kl[r];
            b->cost[k][r] += step->beta * kl[r];
        }
    }
}

/* From the candidates' costs and the collapse term back through the intervention encoder. */
static void pull_back_targets(const Step *step, const float *mean_q, Block *b) {
    long targets = step->variables + 1;
    Rows d_floored[targets], mean_cost = {0}, mean_d = {0}, d_abc[3] = {0};
    for (long k = 0; k < step->candidates; k++)
        EACH_ROW(r) mean_cost[r] += b->kept[k][r] * b->cost[k][r];
    for (int t = 0; t < targets; t++) {
        float collapse = step->gamma * logf(mean_q[t]);
        EACH_ROW(r) d_floored[t][r] = collapse;
        for (long k = 0; k < step->candidates; k++) EACH_ROW(r) {
            float d_kept = (b->cost[k][r] - mean_cost[r]) / b->kept_sum[r];
            d_floored[t][r] += b->target[k][r] == t ? d_kept : 0;
        }
        EACH_ROW(r) mean_d[r] += b->softmax[t][r] * d_floored[t][r];
    }
    float abc[3];
    read_coefficients(&step->coefficients, abc);
    for (long t = 1; t < targets; t++) EACH_ROW(r) {
        float d_logit = b->softmax[t][r] * (d_floored[t][r] - mean_d[r]);
        d_logit *= b->weight[r] / (1 + step->target_floor * targets);
        float change = b->mean[1][t - 1][r] - b->mean[0][t - 1][r];
        float sign = (change > 0) - (change < 0);
        b->d_change[t - 1][r] = d_logit * (abc[1] * sign + 2 * abc[2] * change);
        d_abc[0][r] += d_logit;
        d_abc[1][r] += d_logit * fabsf(change);
        d_abc[2][r] += d_logit * change * change;
    }
    const Coefficients *stored = &step->coefficients;
    for (int i = 0; stored->gradient && i < 3; i++) {
        float slope = stored->are_logarithms ? abc[i] : copysignf(1, abc[i] * stored->values[i]);
        stored->gradient[i] += sum_of(d_abc[i], BLOCK) * slope;
    }
}

static void pull_back_encoder(const Step *step, Pass encoders[2], const Block *b) {
    long n = step->variables;
    Rows d_outputs[2 * n];
    for (int half = 0; half < 2; half++) {
        for (long i = 0; i < n; i++) EACH_ROW(r) {
            float share = half ? 1 - b->share[i][r] : b->share[i][r];
            float d_e = b->d_e[half][i][r] + share * b->d_shared[i][r];
            float d_std = b->d_std[half][i][r] + d_e * b->noise[half][i][r];
            d_outputs[i][r] = d_e + (half ? 1 : -1) * b->d_change[i][r];
            d_outputs[n + i][r] = d_std * sigmoid(b->mean[half][n + i][r] + step->encoder.std_offset);
        }
        backward(encoders[half], d_outputs, NULL, BLOCK);
    }
}

/* Sets the terms of the loss, and adds its gradient to Adam's. */
void add_ilcm_gradient(Step *step) {
    DECLARE_PASS(before, &step->encoder.network);
    DECLARE_PASS(after, &step->encoder.network);
    DECLARE_PASS(decoder, &step->decoder.network);
    Pass encoders[2] = {before, after};
    Block block;
    memset(block.terms, 0, sizeof(block.terms));

    int is_paired = step->phase > 1;
    float mean_q[MOST_TARGETS] = {0};
    /* Backwards, so that the first block is still encoded when its turn comes. */
    for (long start = (step->batch - 1) / BLOCK * BLOCK; is_paired && start >= 0; start -= BLOCK) {
        encode(step, start, encoders, &block);
        infer_targets(step, &block);
        add_to_mean_posterior(step, &block, mean_q);
    }
    for (long start = 0; start < step->batch; start += BLOCK) {
        if (start || !is_paired) encode(step, start, encoders, &block);
        if (start && is_paired) infer_targets(step, &block);
        sample(step, &block);
        decode_unprojected(step, decoder, &block);
        if (is_paired) {
            decode_candidates(step, decoder, &block);
            add_paired_kl(step, &block);
            pull_back_targets(step, mean_q, &block);
        } else {
            add_unpaired_kl(step, &block);
        }
        pull_back_encoder(step, encoders, &block);
    }

    float *terms = step->terms;
    for (int term = 0; term < TERMS; term++) terms[term] = sum_of(block.terms[term], BLOCK);
    for (long t = 0; is_paired && t <= step->variables; t++)
        terms[COLLAPSE] += mean_q[t] * logf(mean_q[t]);
    terms[TOTAL] = terms[RECONSTRUCTION] + step->beta * terms[KL] + step->alpha * terms[CONSISTENCY]
                   + step->latent_penalty * terms[LATENT_SIZE] + step->gamma * terms[COLLAPSE];
}

void take_ilcm_step(Step *step, float learning_rate) {
    unsigned mode = flush_subnormals();
    add_ilcm_gradient(step);
    descend(&step->adam, learning_rate, step->max_norm);
    restore_subnormals(mode);
}
