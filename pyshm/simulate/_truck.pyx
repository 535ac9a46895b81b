"""Time stepping for the two-span simulator."""

import numpy as np

cdef double GRAVITY = 9.81


def step_crossing(
    const double[::1] omega,
    const double[::1] damping,
    const double[:, ::1] deck,
    double nodes_per_step,
    const double[::1] road,
    double road_points_per_step,
    double mass,
    double bounce,
    double bounce_damping,
    double dt,
    float[:, ::1] out,
):
    cdef Py_ssize_t modes = omega.shape[0], steps = out.shape[1], i, m, node, point
    cdef double[:, ::1] state = np.zeros((5, modes))
    cdef double ground, force, acceleration, between, along
    cdef double height = road[0], climb = 0, last_ground = road[0]
    if not (damping.shape[0] == deck.shape[1] == out.shape[0] == modes):
        raise ValueError("omega, damping, deck and out must have the same number of modes")
    if not (nodes_per_step > 0 and road_points_per_step >= 0):
        raise ValueError("the truck must move forwards")
    if (deck.shape[0] - 1) / nodes_per_step * road_points_per_step >= road.shape[0] - 1:
        raise ValueError("the road must be longer than the deck")
    cdef double *q = &state[0, 0]
    cdef double *v = &state[1, 0]
    cdef double *under = &state[2, 0]
    cdef double *stiffness = &state[3, 0]
    cdef double *drag = &state[4, 0]

    with nogil:
        for m in range(modes):
            stiffness[m] = omega[m] * omega[m]
            drag[m] = 2 * damping[m] * omega[m]
        for i in range(steps):
            force = 0
            if i * nodes_per_step < deck.shape[0] - 1:
                along = i * road_points_per_step
                point = <Py_ssize_t>along
                ground = road[point] + (along - point) * (road[point + 1] - road[point])
                node = <Py_ssize_t>(i * nodes_per_step)
                between = i * nodes_per_step - node
                for m in range(modes):
                    under[m] = deck[node, m] + between * (deck[node + 1, m] - deck[node, m])
                    ground += under[m] * q[m]
                force = bounce * (
                    bounce * (height - ground)
                    + 2 * bounce_damping * (climb - (ground - last_ground) * (1 / dt))
                )
                last_ground = ground
                climb -= dt * force
                height += dt * climb
                force = mass * (force - GRAVITY)
            for m in range(modes):
                acceleration = under[m] * force - (drag[m] * v[m] + stiffness[m] * q[m])
                out[m, i] = <float>acceleration
                v[m] += dt * acceleration
                q[m] += dt * v[m]
