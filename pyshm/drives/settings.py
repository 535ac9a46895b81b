"""The thresholds by which `pyshm cut` and the logger find crossings."""

import math


class CuttingSettings:
    """`tools.evaluate.cut` checks them."""

    # Android phones on two public drives (Meszaros, road-surface-quality) state a median accuracy of 6 m.
    # That is the radius of 68% of fixes, which is 1.5 standard deviations of each axis.
    position_error = 6.0 / 1.5  # m
    stretch_by_positions = 0.05  # on those drives, over 12 to 60 m, a distance by positions is 4 to 6% off
    # Assumed, not measured. They set how the track is smoothed, and how far from the gates joints are sought.
    speed_error = 0.3  # m/s, of a receiver's Doppler speed
    acceleration = 1.0  # m/s², typical
    bend_error = 1.5  # times the gap between a curve through the fixes and straight lines between them
    drawing_error = 1.0  # m, in a deck's length
    stretch_by_speeds = 0.01  # error of a distance driven, as a share of it
    wander_seconds = 4.0  # in which a smoothed track's sideways error may change by `position_error`
    fix_delay = 2.0  # s by which fixes may trail the samples

    # What counts as a crossing, as docs/cut.md promises it.
    longest_seconds = 100.0  # on the deck; a long bridge gets more
    slowest_mean_speed = 5.0  # m/s, on a long bridge
    road = 80.0  # m that are kept on each side of the deck
    steady_share = 0.5  # of the speed on the deck; road driven more slowly shakes the vehicle in another way
    longest_silence = 12.0  # s between fixes
    on_deck = 6.0  # m outside the deck's edge that still counts as on it
    maybe_on_deck = 12.0  # m; up to here, the joints decide
    steepest_heading = math.radians(25)
    doubtful_heading = math.radians(20)  # from here to the steepest, the joints decide
    worst_fit = 12.0  # m rms
    fastest = 70.0  # m/s
    stopped = 1.0  # m/s
    stopped_share = 0.25  # of the top speed: smoothing rounds a short stop off to a dip
    longest_jump = 10_000.0  # m between fixes; further back, nobody knows which roads were taken

    # Bounds on the work.
    context_seconds = 40.0  # of track on each side of the deck, at most
    near_seconds = 4.0  # of track on each side whose positions place the deck
    watch_radius = 60.0  # m past a bridge's ends
    clearance = 5.0  # m past an end, so that a parked vehicle's wandering fix does not cross
    track_step, most_steps = 0.5, 300  # s between the points of a smoothed track, and how many

    # Finding the joints.
    wheelbase_range = (1.8, 8.0)  # m, from a small car to a lorry: searched when the wheelbase is not given

    # A bump's strength is its energy over the road's close by.
    bump_length = 0.4  # m of road: a tyre's contact patch, and a joint's gap
    cells_in_bump = 4
    nearby = 15  # bump lengths on each side, over which the road's energy is taken
    predictor_order = 8  # two poles each for bounce, pitch and the two wheels
    weakest_bump, clear_bump = 5.0, 15.0  # strengths: worth listing, and beyond what roughness gives
    joint_tolerance = 4.0  # standard deviations, from where the track expects a joint
    road_before = 400.0  # m of approach whose bumps show what chance gives
    usual_wheelbase = 4.0  # m, of a long van
    false_joints = 0.015  # chance that plain road shows a deck's joints; more where real bumps cluster

    most_rows, most_bumps = 1000, 40  # bounds on the work: rows of a predictor's fit, and bumps near the ends

    # A drive with no time column.
    rate_error = 0.02  # of a sensor's own clock
    clock_error = 0.5  # s by which samples and track may disagree
    together = 1.5  # s; a track that begins and ends this near to the samples bears their rate out

    # Streams and markers.
    patience = 15.0  # s for which a passage waits for its samples
    longest_test_beam = 10.0  # m; what is recorded round a shorter, marked deck is no road
    reaction = 0.3  # s, standard deviation of the moment at which someone presses a button


CUTTING = CuttingSettings()
