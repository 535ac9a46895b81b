"""The thresholds of the methods for fixed sensors."""


class SubspaceSettings:
    """For `identify`. Set by trial on random bridges, noise, tones and Telegraph Road.

    `tools.bench.modal` checks them.
    """

    # The bands of one record.
    fewest_cycles = 10  # of a mode, in a record
    highest = 0.47  # cycles a sample; nothing above this gets through an anti-alias filter
    most_values = 2**22  # in a band; the upper bands of a larger record come from its middle
    band_ratio = 4  # between the rates of neighbouring bands
    band = (0.08, 0.42)  # cycles a sample at the band's rate; they overlap by more than weather moves a mode
    shortest, window = 48, 6000  # samples at the band's rate; a window has this many for each component

    # The Hankel matrix, whose columns are lags times components.
    fewest_columns, most_columns, samples_a_column = 8, 96, 20
    fewest_lags, most_lags = 8, 48
    most_components = 6  # principal components of the channels; shapes are regressed on all channels
    noise_floor = 1e-7  # of the mean power, added so that noise-free records can be whitened
    most_blocks, errors_a_block = 60, 128  # blocks of one weight, and the prediction errors that set it
    quietest = 1e-3  # of the mean power of the load; a quieter block gets no more weight

    # Clearing spurious poles.
    chance = 2.4  # times sqrt(columns / samples); the largest canonical correlation of noise is near 2
    correlation_range = (0.12, 0.9)  # limits on the threshold that chance sets
    most_order, extra_orders = 48, (0, 2, 4, 6, 8)
    least_stable = 0.6  # share of those orders
    most_damping = 0.10  # share of critical; a broader peak belongs to the load
    same_mac = 0.85
    edges = (-8, -4, -2, -1, 0, 1, 2, 4, 8)  # of the stretches in and around a peak, in half-widths
    narrowest_peak = 1.5  # half-width, in frequency steps of the record
    loading = 1e-3  # of a peak's own power, which keeps its spatial filter from cancelling it
    least_prominence = (1.8, 4.0)  # a broad and a narrow peak's power, over the lowest stretch on each side
    prominence_errors = 6  # standard errors of that power; they set the limit between the two
    most_lopsided = 3  # between the powers of a peak's two halves

    # Tones.
    least_damping = 5e-4  # no structure has less, and twice this is suspect
    tone_errors = 2  # standard errors of the damping that noise lends a tone
    tone_cycles = 200  # enough to tell a weak or wandering tone from a mode
    tone_bins = 5  # frequency steps on either side of a steady tone, which hold its amplitude
    # Of the amplitude, which has 1 in a tone and 2 in a mode under random load. Noise raises a faint tone's.
    steady_kurtosis, suspect_kurtosis = 1.3, 1.8
    tone_band = 0.025  # either side of a peak, as a share, within which a machine may wander in one record
    # Over many records: the share of a mode's excess kurtosis below which a peak is a tone, and the time
    # constants in which a mode shows half of that excess.
    tone_share, tone_constants, tone_records = 0.6, 6.0, 16

    # Bounds on time and memory. More adds little: the weather, and not the count, limits a typical frequency.
    most_records, fewest_records = 24, 4
    sample_values = 2**24
    most_windows = 16  # in a band

    # Grouping the poles of many records. Distances are in log frequency.
    weather_reach = 0.15  # how far the weather may move all the modes of a record from the typical ones
    near = 0.015  # how far a mode lies from that, as a rule
    usual_reach = 2  # times as far, for a pole that is evidence of a mode
    farthest_reach = 3  # and for one that is its own
    seldom_together = 0.1  # share of a group's windows
    mac_weight = 10  # a MAC of 0.9 weighs as much as a distance of `near`
    collinearity_power = 3  # a pole's credit is its stability times its shape's collinearity to this power
    least_quality, chance_credit = 0.2, 0.59  # the credit that a mode needs for each window, and besides
    most_steady = 0.3  # share of a mode's poles that may look like a tone
    most_delay, delay_step = 0.025, 0.0005  # seconds between two nodes' clocks
    delay_penalty = 0.1  # of the fit, at the greatest delay: where several fit, the least is believed


class LocationSettings:
    """For `locate`. Set by trial on simulated slabs and cracks; `tools.evaluate.location` checks them."""

    # How closely a beam describes a bridge: in log frequency, and in each value of a unit-norm shape.
    frequency_error, shape_error = 0.01, 0.04
    unfitted_error = 4.0  # times those, before the supports are fitted
    unpaired_cost = 12.0  # in squared errors, and 2 more for each channel
    skipped_cost = 3.0  # for each beam mode that would have gone unseen
    beam_starts = 4

    # The baseline's factor model.
    most_directions = 3  # temperature, its difference along the bridge, and the bearings
    records_per_direction = 8
    tail_degrees = 4.0  # of freedom, of the Student-t noise
    shared_noise = 0.3  # of a typical record's variance: what even the clearest record keeps
    unseen_weather = 0.05  # of a common shift past the baseline's range: what else frost may move
    close_modes = 0.15  # in log frequency
    # Times the fitted noise: both modes of a pair leak at once, and heavy tails understate it.
    leak_variance = 2.0

    # Placing a crack.
    nearby = 0.1  # of the mean span: how close counts as the same place
    confident = 0.9  # the share of the score that the candidates hold
    least_strength = 5.0  # standard deviations
    most_misfit = 4.0  # mean square, in standard deviations, of what the best crack leaves
    signature_error = 0.2  # of a crack's signature: how closely the beam predicts it
    fewest_modes = 2

    positions_per_span = 100
    span_weather = 0.015  # of one span's stiffness, lastingly: 4 degrees in concrete
    any_temperature = 0.1  # of all the frequencies together: more than any weather


SSI, LOCATION = SubspaceSettings(), LocationSettings()
