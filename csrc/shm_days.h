/* Dated records: each day's medians go into one history for each mode, and one for all modes together. */
#ifndef SHM_DAYS_H
#define SHM_DAYS_H

#include "shm_detector.h"

#define SHM_LAST_DAY 1e7 /* either side of 1970 */

typedef struct {
    double day;       /* the last that its history took */
    uint32_t finding; /* as of then */
    float evidence, smallest;
    float trend; /* the running mean of the records' departures from what it expects */
} shm_series;

/* The start of a monitor's history. The series, their histories and the day's records follow it. */
typedef struct {
    uint32_t version, model_checksum;
    uint8_t begun, dated; /* a dated record has come; the last one was dated */
    uint16_t calm;        /* days in a row without frost or thaw, until there are enough to know the level */
    float floor;          /* of the even series, as the seasons could have raised it since its lowest day */
    double years;         /* in days, added to every date to keep them rising */
    double today;
    double late;  /* the first day of a run of records that came late, or NaN */
    double frost; /* the first day of a run that was put down to frost, or NaN */
    double settled_day;
    float settled, unrest; /* the running even departure, and the most that it lately moved */
    uint32_t settled_count;
    uint32_t seen, kept, skipped; /* today's records; those in the pool; log2 of how many each stands for */
    uint32_t relearning;          /* records that are still needed */
    float most;                   /* that the level may have moved by */
    float accepted[SHM_MAX_MODES];
} shm_days;

/* What the days so far say, as of a record. */
typedef struct {
    int dated, ended; /* this record is; the last one was, and this one is not */
    int relearning;
    int steady;     /* the histories rule out a fall of one mode */
    int warning;    /* there is a shift, which has not lasted */
    int sudden;     /* all modes have fallen faster than a deck can warm */
    float evidence; /* as a share of the alarm's threshold */
} shm_dated;

size_t shm_days_size(const shm_detector *detector);

/* False if it is damaged, or another model's. */
int shm_days_open(shm_days *days, uint32_t checksum);

/* Takes what shm_detector_weigh has left. `result` gets the changes that the histories rule out. */
shm_dated shm_days_add(const shm_detector *detector, shm_days *days, const shm_measurement *measurement,
                       double day, shm_assessment *result);

void shm_days_relearn(const shm_detector *detector, shm_days *days, float most);

#endif
