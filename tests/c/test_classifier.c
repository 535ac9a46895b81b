/* Models are assembled here from docs/model-format.md, so this also checks the page against the core. */
#include "check.h"
#include "model_builder.h"

#define SAMPLES 1200
#define CHANNELS 3
#define CLASSES 3
#define WIDTH 24

enum { MFCC = 1, BANDS = 2 };
enum { ONE_VS_REST = 1, ONE_VS_ONE = 2, POLYNOMIAL = 4, RBF = 5, SIGMOID = 6, CENTROIDS = 7 };

static unsigned char work[32768];
static float vectors[CLASSES][WIDTH], pass[CHANNELS * SAMPLES], scans[SAMPLES * CHANNELS];
static int16_t short_counts[SAMPLES * CHANNELS];
static int32_t long_counts[SAMPLES * CHANNELS];

static void put_features(uint32_t kind)
{
    const double fs = 200, band[3] = {0, 90, 0.25};
    const uint32_t channels[4] = {CHANNELS, 2, 2, 0};
    const uint32_t mfcc[10] = {MFCC, 4, SHM_SPACING_MEL, 512, 3, 0, 0, 600, 1250, 0};
    const uint32_t bands[10] = {BANDS, 12, SHM_SPACING_EVEN, 256, 0, 103, 1, 600, 1250, 0};
    begin_section("SENS");
    put(&fs, sizeof fs);
    put(channels, sizeof channels);
    put("m/s^2", 6);
    begin_section("FEAT");
    put(band, sizeof band);
    put(kind == MFCC ? mfcc : bands, sizeof mfcc);
}

static void put_scorer(uint32_t head)
{
    const uint32_t sizes[7] = {head, CLASSES, WIDTH, 0, 0, CLASSES, 3}, class_ends[8] = {1, 2, 3};
    const float settings[9] = {0.05f, 0.5f};
    begin_section("CLAS");
    put(sizes, sizeof sizes);
    put(settings, sizeof settings);
    put_row(1, WIDTH);
    put_row(2, WIDTH);
    put_row(2, WIDTH); /* so the head sees (x - 1) 2 + 2 = 2 x */
    put(vectors, sizeof vectors);
    put_row(0.25f, head == CENTROIDS ? 0 : 8);
    if (head >= POLYNOMIAL && head <= SIGMOID) {
        put_row(1, 8);
        put_row(-2, 8);
        put(class_ends, sizeof class_ends);
    }
}

static shm_model make_model(uint32_t features, uint32_t head)
{
    const uint32_t labels[5] = {CLASSES, 0, 0, 2, 4};
    shm_model model;
    begin_model(SHM_KIND_CLASSIFIER, 4);
    if (features)
        put_features(features);
    put_scorer(head);
    begin_section("LABL");
    put(labels, sizeof labels);
    put("a\0b\0c", 6);
    CHECK(open_model(&model) == SHM_OK);
    CHECK(shm_model_open(&model, file.bytes, sizeof file.bytes) == SHM_OK && model.size == file_size);
    return model;
}

static shm_classifier *start(const shm_model *model)
{
    shm_classifier *classifier = NULL;
    size_t bytes = 0;
    memset(work, 0xFF, sizeof work);
    CHECK(shm_classifier_size(model, &bytes) == SHM_OK && bytes < sizeof work);
    unsigned char *const last = work + sizeof work - bytes; /* so that a sanitizer sees any overrun */
    CHECK(shm_classifier_init(model, last, bytes - 1, &classifier) == SHM_SMALL_WORKSPACE);
    CHECK(shm_classifier_init(model, last, bytes, &classifier) == SHM_OK);
    return classifier;
}

static double pairing(uint32_t head, const float *row, size_t vector)
{
    double dot = 0, squares = 0;
    for (size_t i = 0; i < WIDTH; i++) {
        dot += 2.0 * row[i] * vectors[vector][i];
        squares += pow(2.0 * row[i] - vectors[vector][i], 2);
    }
    return head == CENTROIDS    ? sqrt(squares)
           : head == RBF        ? exp(-0.05 * squares)
           : head == SIGMOID    ? tanh(0.05 * dot + 0.5)
           : head == POLYNOMIAL ? pow(0.05 * dot + 0.5, 3)
                                : dot + 0.25;
}

static int32_t check_scores(uint32_t head, const float *row, const float *scores)
{
    const double k[3] = {pairing(head, row, 0), pairing(head, row, 1), pairing(head, row, 2)};
    const double pairs[3] = {k[0] + k[1] + 0.25, -2 * k[0] + k[2] + 0.25, -2 * k[1] - 2 * k[2] + 0.25};
    const double *const s = head >= POLYNOMIAL && head <= SIGMOID ? pairs : k;
    double merit[3] = {(s[0] > 0) + (s[1] > 0), (s[0] <= 0) + (s[2] > 0), (s[1] <= 0) + (s[2] <= 0)};
    for (size_t i = 0; i < 3; i++) {
        CHECK(fabs(scores[i] - s[i]) < 1e-5);
        merit[i] = head == ONE_VS_REST ? s[i] : head == CENTROIDS ? -s[i] : merit[i];
    }
    return merit[0] >= merit[1] && merit[0] >= merit[2] ? 0 : merit[1] >= merit[2] ? 1 : 2;
}

static void check_head(uint32_t head)
{
    enum { ROWS = 23 };
    static float rows[ROWS][WIDTH], scores[ROWS][3];
    static double doubles[ROWS][WIDTH];
    static shm_result results[ROWS], from_doubles[ROWS];
    const shm_model model = make_model(0, head);
    shm_classifier *const classifier = start(&model);
    for (size_t row = 0; row < ROWS; row++)
        for (size_t i = 0; i < WIDTH; i++)
            doubles[row][i] = rows[row][i] = random_sample();

    CHECK(shm_classifier_rows(classifier, (const float *)rows, ROWS, results, (float *)scores) == SHM_OK);
    CHECK(shm_classifier_rows_f64(classifier, (const double *)doubles, ROWS, from_doubles, NULL) == SHM_OK);
    for (size_t row = 0; row < ROWS; row++) {
        const int32_t expected = check_scores(head, rows[row], scores[row]);
        CHECK(results[row].index == expected && from_doubles[row].index == expected);
        CHECK(results[row].label[0] == 'a' + expected && results[row].familiar == -1);
    }
    CHECK(shm_classifier_run(classifier, rows[0], WIDTH - 1, results) == SHM_TOO_SHORT);
    CHECK(shm_stream_begin(classifier, 0) == SHM_BAD_ARGUMENT);
    for (int bad = 0; bad < 2; bad++) {
        rows[0][5] = bad ? NAN : INFINITY;
        CHECK(shm_classifier_run(classifier, rows[0], WIDTH, results) == SHM_NOT_FINITE);
        CHECK(results[0].index == -1 && results[0].label[0] == 0);
    }
}

static shm_status stream(shm_classifier *classifier, size_t announced, size_t chunk, int bits,
                         shm_result *result)
{
    CHECK(shm_stream_begin(classifier, announced) == SHM_OK);
    for (size_t done = 0; done < SAMPLES; done += chunk) {
        const size_t at = done * CHANNELS, step = SAMPLES - done < chunk ? SAMPLES - done : chunk;
        if (bits == 16)
            shm_stream_push_i16(classifier, short_counts + at, step, 1 / 256.0f);
        else if (bits == 32)
            shm_stream_push_i32(classifier, long_counts + at, step, 1 / 256.0f);
        else
            shm_stream_push(classifier, scans + at, step);
    }
    return shm_stream_finish(classifier, result);
}

/* A fault on the last channel, which the model uses. The middle one, which it does not use, is always dead.
 */
static void make_pass(shm_status fault)
{
    for (size_t i = 0; i < SAMPLES * CHANNELS; i++) {
        const size_t channel = i % CHANNELS, sample = i / CHANNELS;
        float count = channel == 1 ? 0 : floorf(2500 + 900 * (random_sample() + random_sample()));
        if (channel == 2 && fault == SHM_DEAD && sample >= 301 && sample < 301 + 64)
            count = 2500;
        if (channel == 2 && fault == SHM_CLIPPED && count > 3500)
            count = 3500;
        long_counts[i] = short_counts[i] = (int16_t)count;
        scans[i] = channel == 2 && fault == SHM_NOT_FINITE && sample == 1170 ? NAN : count / 256;
        pass[channel * SAMPLES + sample] = scans[i];
    }
}

static void check_passes(uint32_t features)
{
    const shm_status verdicts[4] = {SHM_OK, SHM_DEAD, SHM_CLIPPED, SHM_NOT_FINITE};
    const size_t chunks[3] = {1, 7, SAMPLES}, announced = features == MFCC ? SAMPLES : 0;
    const shm_model model = make_model(features, ONE_VS_REST);
    shm_classifier *const classifier = start(&model);
    shm_result whole, streamed;
    for (size_t v = 0; v < 4; v++) {
        make_pass(verdicts[v]);
        CHECK(shm_classifier_run(classifier, pass, SAMPLES, &whole) == verdicts[v]);
        CHECK((whole.score > 0) == (verdicts[v] == SHM_OK));
        for (size_t c = 0; c < 3; c++)
            for (int bits = 0; bits <= (verdicts[v] == SHM_NOT_FINITE ? 0 : 32); bits += 16) {
                CHECK(stream(classifier, announced, chunks[c], bits, &streamed) == verdicts[v]);
                CHECK(streamed.index == whole.index && streamed.score == whole.score);
            }
    }
    make_pass(SHM_OK);
    CHECK(stream(classifier, SAMPLES + 1, 50, 0, &streamed) == SHM_TOO_SHORT);
    CHECK(stream(classifier, SAMPLES - 50, 50, 0, &streamed) == SHM_TOO_LONG);
    CHECK(shm_stream_push(classifier, scans, 1) == SHM_BAD_ARGUMENT);
    CHECK(shm_stream_begin(classifier, 0) == (features == MFCC ? SHM_BAD_ARGUMENT : SHM_OK));
    CHECK(shm_classifier_run(classifier, pass, 599, &whole) == SHM_TOO_SHORT);
    CHECK(shm_classifier_run(classifier, pass, 1251, &whole) == SHM_TOO_LONG);
    CHECK(shm_classify(&model, pass, SAMPLES, work, 100, &whole) == SHM_SMALL_WORKSPACE);
    CHECK(shm_classify(&model, pass, SAMPLES, work, sizeof work, &whole) == SHM_OK && whole.index >= 0);
}

static void check_damage(void)
{
    shm_model model = make_model(BANDS, RBF);
    shm_model_info info;
    CHECK(shm_model_describe(&model, &info) == SHM_OK);
    CHECK(info.fs == 200 && info.channels == CHANNELS && strcmp(info.unit, "m/s^2") == 0);
    for (size_t at = 0; at < file_size; at++) {
        CHECK(shm_model_open(&model, file.bytes, at) == SHM_BAD_MODEL);
        file.bytes[at] ^= (unsigned char)(1u << at % 8);
        CHECK(shm_model_open(&model, file.bytes, file_size) != SHM_OK);
        file.bytes[at] ^= (unsigned char)(1u << at % 8);
    }
    CHECK(shm_model_describe(&model, &info) == SHM_BAD_ARGUMENT);
    CHECK(shm_model_open(&model, file.bytes + 4, file_size) == SHM_BAD_ARGUMENT);
}

int main(void)
{
    const uint32_t heads[6] = {ONE_VS_REST, ONE_VS_ONE, POLYNOMIAL, RBF, SIGMOID, CENTROIDS};
    for (size_t i = 0; i < CLASSES * WIDTH; i++)
        vectors[i / WIDTH][i % WIDTH] = random_sample();
    for (size_t i = 0; i < 6; i++)
        check_head(heads[i]);
    check_passes(MFCC);
    check_passes(BANDS);
    check_damage();
    return check_summary();
}
