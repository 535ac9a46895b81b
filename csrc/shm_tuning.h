/* The core's tuned numbers, each with its unit. Stored models were calibrated under these values. */
#ifndef SHM_TUNING_H
#define SHM_TUNING_H

/* Screening. Set by trial on files from real loggers, and on made faults. */
#define SHM_STUCK_RUN 64   /* samples of one value; shorter runs occur in quiet, coarsely quantised records */
#define SHM_STUCK_SHARE 20 /* and the run must also last one part in this many of the record */
/* Samples on the extreme value for each on the next; only clipping piles them there. */
#define SHM_CLIPPED_RATIO 4

/* Spectral peaks. This and all below: set by trial on the simulated two-span bridge, and checked on real
   ones by tools.evaluate.monitor. */
#define SHM_BAND 0.4f              /* share of a mode's frequency that is kept on each side */
#define SHM_WEATHER_REACH 0.15f    /* share by which weather may move all modes together */
#define SHM_WEATHER_STEPS 15       /* trials on each side, within that reach */
#define SHM_KERNEL 0.03f           /* half-width of the smoothing kernel, as a share of the frequency */
#define SHM_LEAST_KERNEL_BINS 4.0f /* bins */
#define SHM_NOISE_LEVEL 4.0f       /* times a band's geometric mean: what noise reaches often */
#define SHM_CLEAR_PEAK 10.0f       /* and hardly ever */

/* Modes that have left their place. Shares are of a mode's usual frequency. */
#define SHM_LOWEST_SOUGHT 0.2f  /* share */
#define SHM_WARMEST_PLACE 0.92f /* from this share */
#define SHM_COLDEST_PLACE 1.25f /* to this, a peak may be a healthy mode's: frost raises some by a fifth */
#define SHM_DOMINANT 5.0f       /* ratio of power to the peak's flanks, and to all at the mode's own place */

/* Resonance curves. Widths are half-power half-widths. */
#define SHM_FITTED_WIDTHS 8.0f    /* on each side */
#define SHM_NEIGHBOURHOOD 0.15f   /* share of the frequency within which a neighbour is fitted too */
#define SHM_LEAST_LEAK 0.01f      /* if their MAC is above this */
#define SHM_WIDTH_SPREAD 0.3f     /* of the logarithm of a width, about the baseline's */
#define SHM_MOST_SPIKE 5.0f       /* standard deviations that one bin counts for */
#define SHM_MOST_WIDTH_ERROR 0.6f /* standard deviation of a frequency, in widths */

/* Where sensors have failed. */
#define SHM_LEAK_REACH 0.2f    /* share of a mode's frequency within which another's peak can move it */
#define SHM_MOST_NEW_LEAK 0.1f /* share of a mode's power that such a peak may gain in its spectrum */

/* Mains hum. */
#define SHM_HUM_FILTER 1.5  /* Hz, half-width */
#define SHM_HUM_STEP 0.4    /* seconds, after which the filter has forgotten all but a steady tone */
#define SHM_HUM_CHANGE 0.2f /* share of the power that may change in a step: a tone 0.18 Hz off passes */
#define SHM_HUM_REACH 0.03  /* share of the frequency within which a mode is not trusted */

/* Free decays. */
#define SHM_LEAST_FALL 16.0 /* ratio of power in the envelope that is worth fitting */
#define SHM_RISE 4.0        /* and the one that ends a fall */
/* A fall lasts the lowest mode's time constant, or this many of its periods. */
#define SHM_LEAST_PERIODS 10.0f
#define SHM_PASSES 14           /* Gauss-Newton steps at most */
#define SHM_SETTLED 5.0         /* noise variances that one more step would gain */
#define SHM_NOISE_ALLOWANCE 1.4 /* noise variances that each added sample may cost */
#define SHM_SLACK 12.0          /* and this many more in all */
#define SHM_LEAST_ENERGY 30.0   /* noise variances that a mode must explain beyond its degrees of freedom */
#define SHM_MOST_RELATIVE_SPREAD 0.005 /* standard deviation of a frequency, as a share of it */
#define SHM_DISTURBED_DEGREES 8.0      /* excess chi-square that doubles the stated variances */
#define SHM_CLOSE_MODES 0.03           /* share of the frequency within which two modes may exchange places */
#define SHM_MOST_DAMPING 0.2           /* share of critical */
#define SHM_PRIOR_SPREAD 0.02f         /* share of its frequency by which a pole is expected to stray */
#define SHM_OUTWEIGHED 10.0 /* times less precise than another, a decay adds little and may not be free */
#define SHM_ATTEMPTS 4      /* at one fall, while modes are missing */

/* Mode shapes. */
#define SHM_SHAPE_FILTER 0.015 /* half-width of the filter under traffic, as a share of the frequency */
#define SHM_SILENT 0.04f       /* share of its usual power below which a sensor is dead */
#define SHM_ACTIVE 0.2f        /* if it usually has this share of an even part */
#define SHM_USUAL_MAC 0.85f    /* and the other sensors keep this MAC with the baseline */

/* The detector. */
#define SHM_FLAG_LEVEL 0.01 /* p-value */
#define SHM_INDEX_STEPS 4   /* least-squares steps along the weather curve */
#define SHM_COLD_ERROR 0.5  /* share of the distance past the baseline by which a mode may leave the curve */
#define SHM_WARM_ERROR 0.3  /* the same on the warm side */
#define SHM_FROST_REACH 7.0 /* standard deviations of rise that may be frost: one mode, no thermometer */
/* Stated variance over the baseline's usual limit, at which a mode is unseen. */
#define SHM_MOST_VARIANCE_RATIO 30.0
#define SHM_MOST_UNEVEN 6.0 /* standard deviations; a larger change of shape excuses no more */
/* Standard deviations of a latent factor that pass for one: it may last for weeks. */
#define SHM_LATENT_REACH 3.0
#define SHM_ORDINARY_LATENT 1.8   /* and up to which its effect is straight enough for the slow CUSUM */
#define SHM_OUTLIER_VARIANCE 3.0f /* times the usual variance, which at the warm end only outliers bring */
#define SHM_SLOPE_RATIO 3.0       /* heat lowers no mode this many times as much as another that feels it */
/* No heat takes a mode this far below the baseline's warmest, and this far below its coldest too. Concrete
   loses about 0.17% of its frequency a degree, so the second is 50 degrees. */
#define SHM_FAR_FROM_WARMEST 0.02
#define SHM_FAR_FROM_COLDEST 0.09
#define SHM_FAR_SCORE 40.0 /* what such a record scores */

/* What sound instruments may be off by. */
#define SHM_CLOCK_ERROR 0.011      /* share; a MEMS sensor's own oscillator is good to about 1% */
#define SHM_THERMOMETER_ERROR 2.5  /* degrees, and on any scale no more than a clock's error in frequency */
#define SHM_STUCK_THERMOMETER 4.0f /* standard deviations that the weather moves under one reading */

/* The evidence, in shares of the alarm's threshold, and the status. */
#define SHM_MOST_EVIDENCE 0.3f      /* from one record: an alarm takes at least four */
#define SHM_INSTRUMENTS_SHARE 0.25f /* that an error of the instruments may account for */
#define SHM_RISING 0.25f            /* past which the bridge is no longer called unchanged */
#define SHM_SLOWLY_RISING 0.6f      /* the same for the slow CUSUM, which wanders further by chance */
#define SHM_RECENT 20u              /* records, of which over half must have been judged */
#define SHM_MISSED_RECORDS 5u       /* in a row without one mode */
#define SHM_FEWEST_JUDGED 3u        /* records, where one alone would hardly show that fall */

/* Dated records. Sizes are shares of a frequency. Set on three measured series and on simulated years, by
   tools.evaluate.monitor_years. */
#define SHM_LEAST_URGENT 0.001f /* shift of one mode against another, for an alarm that does not wait */
#define SHM_URGENT_STEPS 0.75f  /* and the steps of evidence by which the record must pass the allowance */
#define SHM_YEARLY_ALARM 0.01   /* the chance, for each series that is followed */
#define SHM_STEP_SOUGHT 0.03    /* standard deviation of the steps, and of the creeps in a year */
#define SHM_SLIGHT_FALL 0.003   /* not worth an inspection: traffic moves a long span this much */
#define SHM_SLIGHT_RISE 0.015   /* a holiday stiffens one by up to 1% */
#define SHM_LEAST_DAY 0.0006    /* standard deviation of one day's median */
#define SHM_LEAST_SPELL 0.001   /* and of spells of weather and traffic */
#define SHM_FEWEST_OF_A_DAY 0.3 /* of its records, that must show a mode */
#define SHM_UNMOVED 0.2         /* and of those, that may stay behind when it has shifted */
/* Of one record; a tracker that does better shrinks the three floors above alike. */
#define SHM_USUAL_SCATTER 0.002
#define SHM_SEASON 0.002        /* what is left of the yearly wave once temperature is allowed for */
#define SHM_A_DEGREE 0.0007     /* what the baseline may have missed of one degree's effect */
#define SHM_WIDEST_DEGREES 50.0 /* a thermometer with a wider range is not in degrees Celsius */
#define SHM_HOTTEST_MIDDLE 35.0 /* nor is one whose range is centred higher */
#define SHM_AIR_WAVE 0.012      /* without a thermometer: the effect of the air's yearly wave */
#define SHM_AIR_SPELL 0.003     /* and of its spells, at least */
#define SHM_FROST_BELOW 5.0f    /* degrees; ice in the ground outlasts frost in the air */
#define SHM_LEAST_FROST 0.007   /* rise that is put down to frost */
#define SHM_FROST_ERRORS 2.5    /* and the standard deviations that it must pass */
#define SHM_FROST_SHARE 0.3     /* of that rise, which counts as weather beyond the baseline's */
#define SHM_CALM_DAYS 14u       /* without frost, after which the thawed level is known */
#define SHM_LONGEST_FROST 200.0 /* days */
#define SHM_TREND_WEIGHT 0.2f   /* of a record in the running departure, which gives the warning */
#define SHM_WARNING_ERRORS 3.5  /* standard deviations */
#define SHM_SUDDEN 0.02         /* even fall that no deck warms by at once, or in each further hour */

/* ---- A measurement's history ------------------------------------------------------------------------- */

/* Noise is a mixture: most observations have their stated variance, some have several times as much, and a
   few are wild, such as a wrong peak, and scatter twice as widely as the steps that are looked for. */
#define SHM_NOISE_SHARES                                                                                     \
    {                                                                                                        \
        0.85, 0.11, 0.03, 0.01                                                                               \
    }
#define SHM_NOISE_FACTORS                                                                                    \
    {                                                                                                        \
        1, 5, 30, 30                                                                                         \
    }

/* The factor on stated variances: where it starts, with the weight of how many observations; how many it
   remembers; and its least value. It starts high, so that a young history is not overconfident. */
#define SHM_NOISE_START 1.2
#define SHM_NOISE_START_WEIGHT 5.0
#define SHM_NOISE_MEMORY 150.0
#define SHM_NOISE_LEAST 0.25
#define SHM_WILD_SQUARE 3.0        /* what a wild observation counts for in it */
#define SHM_FIRST_OBSERVATIONS 12u /* which learn it and the level, before any onset is tried */

/* No day adds more to the log odds of an alarm, so that a change must show on three days at least. */
#define SHM_DAY_EVIDENCE 4.0

/* The chance that is left of a fall that is said to be ruled out, and the standard errors for that, with
   a little for heavy tails, and for nine in ten. A change that is likelier than SHM_SUSPECTED withholds
   SHM_STEADY. */
#define SHM_MISSED 0.02
#define SHM_Z_MISSED 2.2
#define SHM_Z_FOUND 1.282
#define SHM_SUSPECTED 0.2
/* Times that fall: what every older onset must rule out by itself, however unlikely. */
#define SHM_HIDDEN 1.5
#define SHM_FEWEST_RECENT 5u /* observations; the error of fewer keeps their heavy tails */

/* At a given onset, the shares of the false alarms that a fall and a rise may raise. Later onsets have the
   rest. */
#define SHM_FALL_SHARE 0.7
#define SHM_RISE_SHARE 0.1
/* Times likelier that a change is in the time after it, which someone has asked about. */
#define SHM_ASKED 8.0

#endif
