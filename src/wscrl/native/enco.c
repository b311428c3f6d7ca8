/* ENCO's conditionals, as evaluation/finders/conditionals.py defines them. */
#include "networks.h"

/* That file declares the same structure. */
typedef struct {
    long variables;
    Network *networks;
    float min_log_std, max_log_std;
    Adam adam;
} Conditionals;

/* A block of rows (count, n) as columns, with zeros in the spare rows. */
static void load(const float *rows, long stride, long count, long n, long column_stride, Rows *out) {
    for (long i = 0; i < n; i++)
        for (long r = 0; r < BLOCK; r++) out[i][r] = r < count ? rows[r * stride + i * column_stride] : 0;
}

/* Each row's negative log-likelihood of z, and its derivatives by the two outputs. */
static void evaluate(const Conditionals *c, Pass pass, const Rows z, Rows loss, Rows d_outputs[2]) {
    Rows *outputs = forward(pass, BLOCK);
    EACH_ROW(r) {
        float log_std = outputs[1][r] < c->min_log_std ? c->min_log_std : outputs[1][r];
        log_std = log_std > c->max_log_std ? c->max_log_std : log_std;
        float precision = exponential(-log_std);
        float scaled = (outputs[0][r] - z[r]) * precision;
        loss[r] = 0.5f * scaled * scaled + log_std + HALF_LOG_TWO_PI;
        d_outputs[0][r] = scaled * precision;
        d_outputs[1][r] = log_std == outputs[1][r] ? 1 - scaled * scaled : 0;
    }
}

/* One step down the mean loss of z (batch, n), each row under its own of graphs (batch, n, n). */
void fit_conditionals(
    const Conditionals *c, const float *z, const float *graphs, long batch, float learning_rate
) {
    unsigned mode = flush_subnormals();
    long n = c->variables;
    Rows values[n], loss, d_outputs[2];
    for (long start = 0; start < batch; start += BLOCK) {
        long count = smaller(BLOCK, batch - start);
        load(z + start * n, n, count, n, 1, values);
        for (long j = 0; j < n; j++) {
            DECLARE_PASS(pass, &c->networks[j]);
            load(graphs + start * n * n + j, n * n, count, n, n, pass.units + n);
            for (long i = 0; i < n; i++) EACH_ROW(r) pass.units[i][r] = values[i][r] * pass.units[n + i][r];
            evaluate(c, pass, values[j], loss, d_outputs);
            for (int output = 0; output < 2; output++) EACH_ROW(r) d_outputs[output][r] /= batch * n;
            backward(pass, d_outputs, NULL, count);
        }
    }
    descend(&c->adam, learning_rate, INFINITY);
    restore_subnormals(mode);
}

/* The first of the graphs that gives variable j the parents that graph g gives it. */
static long first_alike(const float *graphs, long n, long j, long g) {
    for (long other = 0; other < g; other++) {
        long i = 0;
        while (i < n && graphs[(other * n + i) * n + j] == graphs[(g * n + i) * n + j]) i++;
        if (i == n) return other;
    }
    return g;
}

/* Losses (n, graph_count, batch) of all of z (batch, n) under each of graphs (graph_count, n, n). */
void losses_under_each(
    const Conditionals *c, const float *z, long batch, const float *graphs, long graph_count,
    float *losses
) {
    unsigned mode = flush_subnormals();
    long n = c->variables;
    Rows values[n], loss, unused[2];
    for (long j = 0; j < n; j++) {
        DECLARE_PASS(pass, &c->networks[j]);
        long alike[graph_count];
        for (long g = 0; g < graph_count; g++) alike[g] = first_alike(graphs, n, j, g);
        for (long start = 0; start < batch; start += BLOCK) {
            long count = smaller(BLOCK, batch - start);
            float *out = losses + j * graph_count * batch + start;
            load(z + start * n, n, count, n, 1, values);
            for (long g = 0; g < graph_count; g++) {
                if (alike[g] < g) {
                    memcpy(out + g * batch, out + alike[g] * batch, count * sizeof(float));
                    continue;
                }
                for (long i = 0; i < n; i++) {
                    float is_parent = graphs[(g * n + i) * n + j];
                    EACH_ROW(r) {
                        pass.units[i][r] = values[i][r] * is_parent;
                        pass.units[n + i][r] = is_parent;
                    }
                }
                evaluate(c, pass, values[j], loss, unused);
                memcpy(out + g * batch, loss, count * sizeof(float));
            }
        }
    }
    restore_subnormals(mode);
}
