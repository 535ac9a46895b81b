# cython: initializedcheck=False
"""Time stepping for half-cars that share a modal beam. The vehicles advance by symplectic Euler."""

from libc.math cimport fabs

import numpy as np

cdef double GRAVITY = 9.81
cdef double STICKING = 0.01  # m/s, below which friction acts as a damper

cdef struct Axle:
    double arm, mass, spring, damper, tyre, friction

cdef struct Car:
    double mass, inertia, heading
    double tyre_damping  # s, in proportion to the tyre's stiffness
    double rebound  # share by which a damper is stiffer than its mean as it extends, and softer as it closes
    Axle axles[2]

cdef struct Motion:
    double bounce, bounce_rate, pitch, pitch_rate
    double axle[2]
    double axle_rate[2]
    double ground[2]


def drive(
    const double[:, ::1] vehicles,
    const double[:, ::1] places,
    const double[:, :, ::1] roads,
    const double[:, ::1] shaking,
    double dt,
    const double[:, ::1] shapes,
    const double[::1] shaken,
    const double[::1] omega,
    const double[:, :, ::1] transition,
    double length,
):
    cdef Py_ssize_t count = vehicles.shape[0], modes = omega.shape[0], last = shapes.shape[0] - 1
    cdef Py_ssize_t step, c, k, m, point
    cdef double[:, ::1] states = np.zeros((count, sizeof(Motion) // sizeof(double)))
    cdef double[:, ::1] beam = np.zeros((4, modes + 1))
    cdef double[:, ::1] felt = np.empty((4, places.shape[1]))
    cdef double[::1] flexibility = np.power(omega, -2)
    cdef double *q = &beam[0, 0]
    cdef double *rate = &beam[1, 0]
    cdef double *force = &beam[2, 0]
    cdef double *under = &beam[3, 0]
    cdef double base, lift, turn, at, ground, closing, tyre, strut, load, acceleration, rest, offset
    cdef bint on_deck
    cdef const Car *car
    cdef const Axle *axle
    cdef Motion *now

    with nogil:
        for c in range(count):
            car, now = <const Car *> &vehicles[c, 0], <Motion *> &states[c, 0]
            for k in range(2):
                now.axle[k] = now.ground[k] = roads[c, k, 0]
            now.pitch = (now.axle[0] - now.axle[1]) / (car.axles[0].arm - car.axles[1].arm)
            now.bounce = now.axle[0] - car.axles[0].arm * now.pitch

        for step in range(places.shape[1]):
            for m in range(modes):
                force[m] = shaking[2, step] * shaken[m]
            for c in range(count):
                car, now = <const Car *> &vehicles[c, 0], <Motion *> &states[c, 0]
                base = car.axles[0].arm - car.axles[1].arm
                lift = shaking[0, step] if c == 0 else 0
                turn = lift * car.axles[0].arm
                for k in range(2):
                    axle = &car.axles[k]
                    ground = roads[c, k, step]
                    at = (places[c, step] - k * base * car.heading) / length * last
                    on_deck = 0 <= at < last
                    if on_deck:
                        point = <Py_ssize_t> at
                        for m in range(modes):
                            under[m] = shapes[point, m] + (at - point) * (shapes[point + 1, m] - shapes[point, m])
                            ground += under[m] * q[m]
                    closing = (ground - now.ground[k]) / dt - now.axle_rate[k]
                    tyre = axle.tyre * (ground - now.axle[k] + car.tyre_damping * closing)
                    closing = now.axle_rate[k] - now.bounce_rate - axle.arm * now.pitch_rate
                    strut = axle.spring * (now.axle[k] - now.bounce - axle.arm * now.pitch)
                    strut += axle.damper * (closing - car.rebound * fabs(closing))
                    strut += axle.friction * closing / (fabs(closing) + STICKING)
                    if on_deck:
                        load = tyre + GRAVITY * (car.mass * fabs(car.axles[1 - k].arm) / base + axle.mass)
                        for m in range(modes):
                            force[m] -= load * under[m]
                    acceleration = (tyre - strut + (shaking[1, step] if c == 0 else 0)) / axle.mass
                    if c == 0:
                        felt[k, step] = acceleration
                    now.ground[k] = ground
                    now.axle_rate[k] += dt * acceleration
                    now.axle[k] += dt * now.axle_rate[k]
                    lift += strut
                    turn += strut * axle.arm
                if c == 0:
                    felt[2, step], felt[3, step] = lift / car.mass, turn / car.inertia
                now.bounce_rate += dt * lift / car.mass
                now.pitch_rate += dt * turn / car.inertia
                now.bounce += dt * now.bounce_rate
                now.pitch += dt * now.pitch_rate
            for m in range(modes):
                rest = flexibility[m] * force[m]
                offset = q[m] - rest
                q[m] = rest + transition[0, 0, m] * offset + transition[0, 1, m] * rate[m]
                rate[m] = transition[1, 0, m] * offset + transition[1, 1, m] * rate[m]
    return np.asarray(felt)
